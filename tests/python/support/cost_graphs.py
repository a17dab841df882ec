"""Cost graphs for `heft simulate`: published ones, and ways to make others."""


def textbook(costs, edges=(), **more):
    return {
        "processors": [f"P{number}" for number in range(1, len(costs[0]) + 1)],
        "tasks": [{"id": number, "costs": row} for number, row in enumerate(costs, 1)],
        "edges": [{"from": parent, "to": child, "cost": cost} for parent, child, cost in edges],
    } | more


# fmt: off
# Topcuoglu, Hariri and Wu, "Performance-Effective and Low-Complexity Task Scheduling for
# Heterogeneous Computing", IEEE TPDS 13(3), 2002.
TOPCUOGLU = textbook(
    [[14, 16, 9], [13, 19, 18], [11, 13, 19], [13, 8, 17], [12, 13, 10],
     [13, 16, 9], [7, 15, 11], [5, 11, 14], [18, 12, 20], [21, 7, 16]],
    [(1, 2, 18), (1, 3, 12), (1, 4, 9), (1, 5, 11), (1, 6, 14), (2, 8, 19), (2, 9, 16), (3, 7, 23),
     (4, 8, 27), (4, 9, 23), (5, 9, 13), (6, 8, 15), (7, 10, 17), (8, 10, 11), (9, 10, 13)],
)
# Arabnejad and Barbosa, "List Scheduling Algorithm for Heterogeneous Systems by an Optimistic
# Cost Table", IEEE TPDS 25(3), 2014.
ARABNEJAD = textbook(
    [[22, 21, 36], [22, 18, 18], [32, 27, 43], [7, 10, 4], [29, 27, 35],
     [26, 17, 24], [14, 25, 30], [29, 23, 36], [15, 21, 8], [13, 16, 33]],
    [(1, 2, 17), (1, 3, 31), (1, 4, 29), (1, 5, 13), (1, 6, 7), (2, 8, 3), (2, 9, 30), (3, 7, 16),
     (4, 8, 11), (4, 9, 7), (5, 9, 57), (6, 8, 5), (7, 10, 9), (8, 10, 42), (9, 10, 7)],
)
# fmt: on
GAP = textbook([[2, 20], [20, 4], [5, 30], [3, 12]], [(1, 2, 3), (2, 3, 3), (1, 4, 1)])


def card(copy_time, **more):
    link = {"latency": copy_time}
    return {"name": "card", "upload": link, "download": link} | more


def on_gpu_or_cpu(costs, data, copy_time, **more):
    return textbook(costs, data=[{"bytes": 1} | datum for datum in data], **more) | {
        "memories": [{"name": "host"}, card(copy_time)],
        "processors": [{"name": "gpu", "memory": 2}, "cpu"],
    }


def line(costs, copy_time, **more):
    """Tasks in a row, whose input and output are on the host."""
    data = [{"producer": task, "readers": [task + 1]} for task in range(1, len(costs))]
    data += [{"home": 1, "readers": [1]}, {"producer": len(costs), "destination": 1}]
    return on_gpu_or_cpu(costs, data, copy_time, **more)

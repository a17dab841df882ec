/* Defines the table ELEM_LOOPS, for the type that the source file has chosen; see evec.h. */
#include "engines/simd/reduce/typed/arg.inc.h"
#include "engines/simd/reduce/typed/candidates.inc.h"
#include "engines/simd/reduce/typed/fold.inc.h"
#include "engines/simd/reduce/typed/gather.inc.h"
#include "engines/simd/reduce/typed/scan.inc.h"

#ifdef ELEM_IS_FLOAT
#include "engines/simd/reduce/typed/normalize.inc.h"
#include "engines/simd/reduce/typed/softmax.inc.h"
#endif

const typed_loops ELEM_LOOPS = {
    .size = sizeof(elem),
    .gather = gather,
    .gather_f64 = gather_f64,
    .gather_i64 = gather_i64,
    .scatter = scatter,
    .start_totals = start_totals,
    .fold_lines = fold_lines,
    .fold_columns = fold_columns,
    .finish_totals = finish_totals,
    .arg_lines = arg_lines,
    .arg_columns = arg_columns,
    .scan_lines = scan_lines,
    .scan_columns = scan_columns,
    .list_candidates = list_candidates,
    .keep_ranked = keep_ranked,
    .pick = pick,
#ifdef ELEM_IS_FLOAT
    .softmax_lines = softmax_lines,
    .softmax_columns = softmax_columns,
    .sum_exponentials = sum_exponentials,
    .layer_norm = layer_norm,
    .total = total_of_row,
    .map_row = map_row,
    .map_patch = map_patch,
    .divide_by_deviations = divide_by_deviations,
#endif
};

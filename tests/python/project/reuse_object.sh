#!/bin/sh
# Usage: reuse_object.sh BUILD COMPILER ARGUMENT...
# A compiler launcher for tests of packaging. Takes the object that BUILD already has, if it does.
build=$1
shift
previous=
for word; do
    if [ "$previous" = -o ] && [ -f "$build/$word" ]; then
        exec cp "$build/$word" "$word"
    fi
    previous=$word
done
exec "$@"

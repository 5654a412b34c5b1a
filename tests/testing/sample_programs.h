#ifndef THUNKRT_TESTS_TESTING_SAMPLE_PROGRAMS_H_
#define THUNKRT_TESTS_TESTING_SAMPLE_PROGRAMS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

// The bytes of .thunk files for tests that act as hosts. This header shows none
// of the runtime's own classes, whose names the C++ wrapper also has.

namespace thunkrt::testing {

using FileImage = std::vector<std::byte>;

// Entries "add_N" for N of 8, 4 and 16: (state, inputs['x']), both f32[2,N] ->
// (sum, product). `sum` aliases `state`. The metadata "author" is "tests".
FileImage AccumulatorProgram();

// () -> (), in a loop that never ends.
FileImage EndlessProgram();

// f32[2,3] -> f32[3], by the custom call "host" with the configuration "cfg".
FileImage CustomCallProgram();

// f32[3] -> f32[3], by a call of "host" whose result starts as its input.
FileImage UpdatingCallProgram();

// (x: f32[2]) -> (). Logs "x = {}", then "done".
FileImage PrintingProgram();

// f32[16,64] -> f32[16,64], through a loop of `branches` independent chains of
// small products, and two products of `width` that split.
FileImage NetworkProgram(int branches, int width);

// Three entries from x: f32[2,N] that share w: f32[N,N], whose element (i, j)
// is `first` + i - 2 j. "product" gives x @ w, "transposed" x @ w.T, and "copy"
// w.
FileImage SharedWeightsProgram(int64_t n, float first);

// (state: f32[batch,length], x: f32[batch,length]) -> (state + x, which aliases
// `state`, and 2 x + state through a temporary).
FileImage FreeAccumulatorProgram();

// (x: f32[n], count: s64[]) -> the first `count` of x.
FileImage FreePrefixProgram();

// () -> two random keys, each a u64[]. The second has the labels ash, "" and
// fir.
FileImage RandomKeysProgram();

// (x: f32[n], count: s64[], again: pred[]) -> (prefix: f32[?], x: f32[?]). For
// as long as `again` is true, x is doubled. Then a stage whose source is "the
// slice" takes its first `count`.
FileImage StagedPrefixProgram();

// (x f32[n], past f32[length]) -> (present, total f32[1,1]), where x is
// appended to past in place, and all is summed.
FileImage GrowingProgram();

// Whether the file's call gives its recorded results, or else fails again.
bool ReplaysItsCall(const std::string& path);

// Whether the file records a call of that accumulator with such a `batch`, and
// replaying it gives the recorded results.
bool ReplaysAtBatch(const std::string& path, int64_t batch);

// Whether the file records a call of "add_4" whose first input and first result
// start with these values.
bool RecordsAccumulation(const std::string& path, float state, float sum);

}  // namespace thunkrt::testing

#endif  // THUNKRT_TESTS_TESTING_SAMPLE_PROGRAMS_H_

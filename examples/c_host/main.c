// Reads one handwritten digit, from C.

#include <stdio.h>
#include <stdlib.h>
#include <thunkrt/thunkrt.h>

// The model takes this many images at once, with ink from 0 to 16.
enum { kBatch = 360, kPixels = 64, kInk = 16 };

static const char kDrawing[] =
    "....#..."
    "...##..."
    "...#...."
    "..#..#.."
    ".##..#.."
    ".######."
    "....##.."
    "....#...";

static void check(thunkrt_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", thunkrt_error_message(error));
  thunkrt_error_destroy(error);
  exit(1);
}

int main(int argc, char** argv) {
  thunkrt_program* program;
  thunkrt_executable* executable;
  thunkrt_context* context;
  check(thunkrt_program_load(NULL, argc > 1 ? argv[1] : "digits.thunk", NULL,
                             &program));
  check(thunkrt_program_prepare(program, NULL, NULL, &executable));
  check(thunkrt_context_create(executable, NULL, &context));

  static uint8_t images[kBatch][kPixels];
  static int32_t labels[kBatch], digits[kBatch], num_right;
  static float probabilities[kBatch][10];
  for (int i = 0; i < kPixels; ++i)
    images[0][i] = kDrawing[i] == '#' ? kInk : 0;

  const thunkrt_buffer parameters[] = {{images, sizeof images, THUNKRT_U8},
                                       {labels, sizeof labels, THUNKRT_S32}};
  const thunkrt_buffer results[] = {
      {probabilities, sizeof probabilities, THUNKRT_F32},
      {digits, sizeof digits, THUNKRT_S32},
      {&num_right, sizeof num_right, THUNKRT_S32}};
  check(thunkrt_context_run(context, parameters, 2, results, 3, NULL));
  printf("That is a %d\n", (int)digits[0]);

  thunkrt_context_destroy(context);
  thunkrt_executable_destroy(executable);
  thunkrt_program_destroy(program);
  return 0;
}

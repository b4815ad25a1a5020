/* Runs the example model through the C API. Usage: find_shape MODEL.pt */

#include <rushlight/c_api.h>
#include <stdio.h>

int main(int argc, char** argv) {
  static float pixels[32][32];
  for (int row = 8; row < 20; ++row) {
    for (int column = 10; column < 22; ++column) pixels[row][column] = 1;
  }
  const int64_t sizes[] = {1, 1, 32, 32};

  rush_value* model = rush_load(argc > 1 ? argv[1] : "examples/shapes.pt", 1);
  rush_value* image = rush_tensor(pixels, RUSH_FLOAT32, sizes, 4);
  rush_value* result = rush_call(model, NULL, &image, NULL, 1);
  rush_value* labels = rush_get(result, "labels");
  rush_value* names = rush_get(model, "names");
  int64_t label = 0;
  rush_value* name = rush_tensor_read(labels, RUSH_INT64, &label, 1) == 1 ? rush_item(names, label) : NULL;
  const int status = name == NULL;
  if (status == 0) printf("found a %s\n", rush_to_string(name));
  if (status != 0) fprintf(stderr, "%s\n", rush_last_error());

  rush_value* all[] = {name, names, labels, result, image, model};
  for (size_t i = 0; i < sizeof(all) / sizeof(all[0]); ++i) rush_free(all[i]);
  return status;
}

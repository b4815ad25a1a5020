// Draws a square and asks the example model what and where it is.

#include <rushlight/rushlight.h>

#include <algorithm>
#include <iostream>
#include <vector>

int main(int argc, char** argv) try {
  const rush::ScriptModule model = rush::load(argc > 1 ? argv[1] : "examples/shapes.pt");

  std::vector<float> pixels(32 * 32);
  for (int y = 6; y < 18; ++y) std::fill_n(&pixels[y * 32 + 14], 12, 1.0F);
  const rush::Value out = model(rush::Tensor::wrap(pixels.data(), {1, 1, 32, 32}));

  const auto label = out["labels"].tensor().item<int64_t>();
  const std::vector<int64_t> box = out["boxes"].tensor().to_vector<int64_t>();
  std::cout << "drew a square from (14, 6) to (26, 18)\n"
            << "found a " << model->attr("names")[label].string() << " from (" << box[0] << ", " << box[1] << ") to ("
            << box[2] << ", " << box[3] << ")\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

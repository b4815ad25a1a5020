// Names what each image shows, with a model that `finetune` has saved.
// Usage: classify MODEL.pt IMAGE...

#include <rushlight/rushlight.h>
#include <rushlight/vision/images.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc < 3) throw rush::Error("usage: classify MODEL.pt IMAGE...");
  const rush::ScriptModule model = rush::load(argv[1]);
  const std::optional<rush::vision::Recipe> recipe = rush::vision::Recipe::of(model);
  if (!recipe) throw rush::Error("the model has no class names");

  for (int i = 2; i < argc; ++i) {
    const rush::Value scores = model(unsqueeze((*recipe)(rush::vision::read_image(argv[i])), 0));
    const rush::Value best = rush::call_operator("aten::argmax", rush::Arguments::of(scores));
    std::cout << argv[i] << ": " << recipe->classes.at(best.tensor().item<int64_t>()) << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

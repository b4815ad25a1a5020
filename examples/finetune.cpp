// Gives a ResNet a new head, and trains that on a folder that has one folder of images for each class.
// Usage: finetune MODEL.pt FOLDER OUTPUT.pt

#include <rushlight/rushlight.h>
#include <rushlight/vision/image_folder.h>

#include <iostream>

namespace nn = rush::nn;
namespace vision = rush::vision;

int main(int argc, char** argv) try {
  if (argc != 4) throw rush::Error("usage: finetune MODEL.pt FOLDER OUTPUT.pt");
  const rush::ScriptModule model = rush::load(argv[1]);
  const vision::ImageFolder images(argv[2], vision::Recipe::of(model).value_or(vision::Recipe()));
  for (const auto& [path, reason] : images.skipped()) std::cerr << "skipped " << path << ": " << reason << '\n';

  model->eval().requires_grad_(false);  // What is frozen runs compiled.
  model["fc"] = nn::Linear(model->attr("fc.weight").tensor().size(1), std::ssize(images.recipe().classes));

  rush::optim::Adam optimizer(model, {.lr = 1e-3});
  for (int epoch = 1; epoch <= 5; ++epoch) {
    double total = 0;
    for (const auto& samples : vision::shuffled_batches(images.size(), 32, epoch)) {
      const rush::TensorDict batch = images.read(samples);
      const rush::Tensor loss = nn::cross_entropy(model(batch.tensor("image")).tensor(), batch.tensor("label"));
      optimizer.zero_grad();
      loss.backward();
      optimizer.step();
      total += loss.item<double>() * samples.size();
    }
    std::cout << "epoch " << epoch << ": loss " << total / images.size() << '\n';
  }
  model->save(argv[3], images.recipe().extra_files());
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

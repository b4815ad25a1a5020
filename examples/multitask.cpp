// Traces a multi-task network that is written in C++, and saves it as a file that PyTorch loads too.
// Usage: multitask OUTPUT.pt

#include <rushlight/rushlight.h>

#include <iostream>

namespace nn = rush::nn;
using rush::Dict;
using rush::Tensor;

/// Classifies and segments an image, with the help of a depth map if there is one.
struct Multitask : nn::Def<Multitask> {
  nn::Child<nn::Conv2d> colour = nn::Conv2d(3, 8, 3, {.padding = {1}});
  nn::Child<nn::Conv2d> depth = nn::Conv2d(1, 8, 3, {.padding = {1}});
  nn::Child<nn::Conv2d> segment = nn::Conv2d(8, 2, 1);
  nn::Child<> classify = nn::Sequential{nn::AdaptiveAvgPool2d(1), nn::Flatten(), nn::Linear(8, 5)};

  void fields(nn::Fields& f) override {
    f("colour", colour);
    f("depth", depth);
    f("segment", segment);
    f("classify", classify);
  }

  Dict forward(const Dict& batch) {
    Tensor features = colour(batch.at("rgb"));
    if (const rush::Value* map = batch.find("depth")) features = features + depth(*map);
    features = relu(features);
    const Tensor scores = classify(features).tensor();
    return {{"image", Dict{{"scores", scores}, {"chances", softmax(scores, 1)}}},
            {"pixels", Dict{{"mask", segment(features)}}}};
  }
};

int main(int argc, char** argv) try {
  if (argc != 2) throw rush::Error("usage: multitask OUTPUT.pt");
  const Tensor rgb = rush::ones({1, 3, 16, 16});
  const rush::ScriptModule traced = rush::trace(Multitask(), Dict{{"rgb", rgb}, {"depth", rush::ones({1, 1, 16, 16})}});
  traced.add_example(Dict{{"rgb", rgb}});
  traced->save(argv[1]);
  std::cout << rush::to_string(traced(Dict{{"rgb", rgb}})["image"]["chances"]) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

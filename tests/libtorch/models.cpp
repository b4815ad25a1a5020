// TorchScript modules and their values. It runs in a folder that holds the files that test_libtorch.py makes.

#include <caffe2/serialize/inline_container.h>
#include <torch/csrc/jit/passes/freeze_module.h>
#include <torch/csrc/jit/passes/frozen_graph_optimizations.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>
#include <torch/csrc/jit/serialization/pickle.h>

#include <fstream>

#include "show.h"

namespace {

void values() {
  const c10::List<int64_t> numbers({1, 2});
  c10::Dict<std::string, at::Tensor> tensors;
  tensors.insert("a", torch::ones({1}));
  SHOW(tensors.insert("a", torch::zeros({1})).second);
  tensors.insert_or_assign("b", torch::zeros({1}));
  for (const c10::IValue& value : std::vector<torch::jit::IValue>{{},
                                                                  true,
                                                                  3,
                                                                  2.0,
                                                                  0.1,
                                                                  "text",
                                                                  torch::ones({1}),
                                                                  numbers,
                                                                  std::vector<double>{1.5},
                                                                  tensors,
                                                                  c10::ivalue::Tuple::create(1, "b"),
                                                                  std::make_tuple(1),
                                                                  c10::Device("cpu"),
                                                                  std::optional<int64_t>()}) {
    std::cout << value.tagKind() << ' ' << value.isTensor() << value.isTuple() << value.isList() << value.isIntList()
              << value.isTensorList() << value.isGenericDict() << value.isScalar() << ' ' << value << '\n';
  }
  c10::List<int64_t> same = c10::IValue(numbers).toIntList();
  same.push_back(3);
  same[0] = 7;
  for (const int64_t number : numbers) SHOW(number);
  SHOW(tensors.contains("b") + tensors.size() +
       (tensors.find("c") == tensors.end()));  // NOLINT(readability-container-contains)
  const c10::IValue pairs = std::vector{std::tuple<int64_t, std::string>(1, "one")};
  const auto& pair = pairs.toList().get(0).toTuple()->elements();
  SHOW(pair[1].toStringRef());
  SHOW_ERROR(tensors.at("c"));
  SHOW_ERROR(numbers.get(3));
  SHOW_ERROR(c10::IValue(1).toTensor());
  SHOW_ERROR(c10::IValue(1).toDouble());
}

void loading() {
  torch::jit::ExtraFilesMap files{{"rate", ""}, {"absent", "unchanged"}};
  torch::jit::script::Module model = torch::jit::load("model.pt", torch::kCPU, files);
  SHOW(files["rate"] + files["absent"] + std::to_string(files.size()));
  SHOW_ERROR(torch::jit::load("absent.pt"));
  SHOW_ERROR(torch::jit::load("weights.pt"));

  std::stringstream stream;
  model.setattr("gain", 4.0);
  model.save(stream);
  model.save("again.pt", {{"note", "saved"}});
  SHOW(torch::jit::load(stream).attr("gain").toDouble());

  caffe2::serialize::PyTorchStreamReader reader("again.pt");
  SHOW(reader.hasRecord("data.pkl") + reader.hasRecord("absent"));
  const auto [memory, size] = reader.getRecord("extra/note");
  const at::DataPtr& note = memory;
  SHOW(std::string(static_cast<const char*>(note.get()), size));

  std::ifstream weights("weights.pt", std::ios::binary);
  const c10::IValue loaded = torch::jit::pickle_load({std::istreambuf_iterator<char>(weights), {}});
  SHOW(torch::jit::pickle_load(torch::jit::pickle_save(loaded)).toGenericDict().at("w"));
}

void members() {
  torch::jit::Module model = torch::jit::load("model.pt");
  for (const auto& [name, value] : model.named_parameters())
    std::cout << name << value.sizes() << value.requires_grad() << '\n';
  for (const auto& buffer : model.named_buffers()) std::cout << buffer.name << '\n';
  for (const auto& module : model.named_modules()) std::cout << module.name << module.value.is_training() << '\n';
  for (const auto& attribute : model.named_attributes(false))
    std::cout << attribute.name << ' ' << attribute.value.tagKind() << '\n';
  std::set<std::string> methods;
  for (const auto& method : model.get_methods()) methods.insert(method.name());
  for (const std::string& name : methods) SHOW(name);
  const torch::jit::Method describe = model.get_method("describe");
  for (const auto& argument : describe.function().getSchema().arguments()) SHOW(argument.name());
  SHOW(model.parameters().size() + model.hasattr("gain") + model.hasattr("absent") +
       model.find_method("absent").has_value());
  SHOW(model.attr("label").toStringRef());
  SHOW(model.attr("label").toStringView());
  SHOW(model.attr("absent", 5).toInt());
  SHOW(model.attr("body").toModule().attr("0").toModule().attr("bias").toTensor());
  SHOW_ERROR(model.attr("absent"));
  SHOW_ERROR(model.setattr("gain", "loud"));
  SHOW_ERROR(model.get_method("absent"));
}

void calls() {
  torch::jit::FusionStrategy strategy = {{torch::jit::FusionBehavior::DYNAMIC, 10}};
  torch::jit::setFusionStrategy(strategy);
  torch::jit::Module model = torch::jit::load("model.pt");
  SHOW_ERROR(torch::jit::freeze(model));
  model.eval();
  std::array<float, 3> sensors{1, 2, 3};
  const torch::Tensor input = torch::from_blob(sensors.data(), {1, 3});
  for (int step = 0; step < 3; ++step) {
    sensors[0] = static_cast<float>(step);
    const torch::NoGradGuard no_grad;
    SHOW(model.forward({input}).toTensor());
  }
  SHOW(model.attr("calls").toTensor());
  SHOW(model.forward({input}, {{"offset", 1.0}}).toTensor());

  c10::Dict<std::string, torch::Tensor> parts;
  parts.insert("x", input);
  const c10::IValue result =
      model.get_method("describe")({parts, c10::List<int64_t>({1, 2}), c10::ivalue::Tuple::create({input, 2})});
  const auto& elements = result.toTuple()->elements();
  for (const auto& entry : elements[0].toGenericDict())
    std::cout << entry.key().toStringRef() << entry.value().toTensor() << '\n';
  SHOW(elements[1].isTensorList() + elements[1].toTensorList().size());
  SHOW(elements[1].toList().get(1).toTensor());
  SHOW(elements[2].toBool() + elements[3].toInt());
  SHOW(model.run_method("check", 1));
  SHOW_ERROR(model.run_method("check", -1));
  SHOW_ERROR(model.forward({}));
  SHOW_ERROR(model.forward({"text"}));
  SHOW_ERROR(model.forward({torch::ones({1, 4})}));

  torch::jit::Module frozen = torch::jit::freeze(model);
  SHOW(torch::jit::optimize_for_inference(frozen).forward({input}).toTensor().requires_grad());
}

void changing_weights() {
  torch::jit::Module model = torch::jit::load("model.pt");
  model.eval();
  const torch::Tensor input = waves({2, 3}).requires_grad_();
  const torch::Tensor weight = *model.parameters().begin();
  model.forward({input}).toTensor().square().sum().backward();
  SHOW(input.grad());
  SHOW(weight.grad());

  // A pointer that is kept across calls still changes the model.
  const torch::NoGradGuard no_grad;
  torch::jit::Module copy = model.clone();
  SHOW(model.forward({input}).toTensor());
  auto* const first = weight.data_ptr<float>();
  for (int step = 0; step < 2; ++step) {
    *first += 1;
    SHOW(model.forward({input}).toTensor());
  }
  copy.to(torch::kCPU);
  copy.to(torch::kFloat64);
  copy.train();
  SHOW(copy.forward({input.to(torch::kFloat64)}).toTensor());
}

}  // namespace

int main() try {
  values();
  loading();
  members();
  calls();
  changing_weights();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>

#include "cli/commands.h"
#include "cli/failure.h"
#include "cli/json.h"
#include "cli/training/adaptation.h"
#include "cli/training/dataset.h"
#include "cli/training/progress.h"
#include "rushlight/rushlight.h"

namespace rush::cli {
namespace {

vision::Recipe recipe_for(const ScriptModule& model, const Training& request) {
  vision::Recipe recipe = vision::Recipe::of(model).value_or(vision::Recipe());
  if (request.size > 0) recipe.resize = recipe.resize * request.size / std::exchange(recipe.crop, request.size);
  if (!request.mean.empty()) recipe.mean = request.mean;
  if (!request.std.empty()) recipe.std = request.std;
  return recipe;
}

/// The same samples, with what the head is given in place of each image.
Samples frozen_features(const ScriptModule& model, const Training& request, const Samples& images) {
  if (images.size == 0) return images;
  const nn::Ref<> head = model[request.head];
  model[request.head] = nn::Identity();
  Progress progress("features", images.size);
  std::vector<TensorDict> batches;
  for (int64_t first = 0; first < images.size; first += request.batch_size) {
    std::vector<int64_t> samples(std::min(request.batch_size, images.size - first));
    std::iota(samples.begin(), samples.end(), first);
    const TensorDict& batch = batches.emplace_back(images.read(samples));
    batch.set("image", model(batch.tensor("image")));
    progress.advance(samples.size());
  }
  model[request.head] = head;
  return {images.size,
          [all = cat(batches)](const std::vector<int64_t>& samples) { return all.index({Tensor::from(samples)}); }};
}

struct Score {
  double loss = 0;
  int64_t right = 0;
  int64_t count = 0;

  double accuracy() const { return static_cast<double>(right) / count; }
  std::string text() const { return fmt::format("loss {:.4f}, accuracy {:.1f}%", loss / count, 100 * accuracy()); }
};

/// One pass over the samples. With an optimizer, it trains.
Score run_epoch(const nn::Ref<>& network, const Samples& data, int64_t batch_size, uint64_t seed,
                optim::Optimizer* optimizer, const std::string& title) {
  std::optional<NoGrad> no_grad;
  if (optimizer == nullptr) no_grad.emplace();
  Progress progress(title, data.size);
  Score score;
  for (const std::vector<int64_t>& chosen : vision::shuffled_batches(data.size, batch_size, seed)) {
    const TensorDict batch = data.read(chosen);
    const Tensor scores = scores_in(network(batch.tensor("image")));
    const Tensor loss = nn::cross_entropy(scores, batch.tensor("label"));
    if (!std::isfinite(loss.item<double>())) fail("the loss is {}. Try a lower --lr", loss.item<double>());
    if (optimizer != nullptr) {
      optimizer->zero_grad();
      loss.backward();
      optimizer->step();
    }
    score.loss += loss.item<double>() * chosen.size();
    score.right += sum(eq(call_operator("aten::argmax", Arguments::of(scores, 1)).tensor(), batch.tensor("label")))
                       .item<int64_t>();
    score.count += chosen.size();
    progress.advance(chosen.size(), score.text());
  }
  return score;
}

/// Whether it names a pipe, a device or an open descriptor, which has no folder of the user's around it.
bool is_stream(const std::filesystem::path& path) {
  std::error_code unreadable;
  return is_other(path, unreadable) || path == "/dev/stdout" || equivalent(path.parent_path(), "/dev/fd", unreadable);
}

/// What an interrupted run needs to go on. It lies beside the output until that has been written. A stream gets none.
class Checkpoint {
 public:
  Checkpoint(const Request& request, const Dataset& data, const ScriptModule& model, optim::Optimizer& optimizer)
      : path_(is_stream(request.output) ? "" : request.output + ".checkpoint"), model_(model), optimizer_(optimizer) {
    const Training& how = request.training;
    const auto whole = [](const std::string& path) { return std::filesystem::weakly_canonical(path).string(); };
    run_ = repr(List{whole(request.model), whole(how.data), data.training.size + data.validation.size,
                     data.recipe.extra_files(), how.head, how.lr, how.batch_size,
                     how.val.value_or(Dataset::kUsualShare), request.seed, how.unfreeze, how.lora});
  }

  /// Returns how many epochs were done.
  int64_t resume() const {
    if (!std::filesystem::exists(path_)) return 0;
    const Value saved = load_weights(path_);
    if (saved["epochs"].to_int() == 0) return 0;  // It holds no work.
    if (!equal(saved["run"], run_))
      fail("{} is from a run with other data or settings. Repeat those to resume it, or remove it", path_);
    model_->load_state_dict(saved["parameters"], /*strict=*/false);
    optimizer_.load_state_dict(saved["optimizer"]);
    fmt::print(stderr, "Resuming after epoch {}, from {}\n", saved["epochs"].to_int(), path_);
    return saved["epochs"].to_int();
  }

  void save(int64_t epochs) const {
    if (path_.empty()) return;
    const Dict trained;
    for (const auto& [name, parameter] : model_->named_parameters()) {
      if (parameter.requires_grad()) trained.set(name, parameter);
    }
    save_weights(
        path_,
        Dict{{"run", run_}, {"epochs", epochs}, {"parameters", trained}, {"optimizer", optimizer_.state_dict()}});
  }

  void remove() const { std::filesystem::remove(path_); }

 private:
  std::string path_;
  std::string run_;
  const ScriptModule& model_;
  optim::Optimizer& optimizer_;
};

}  // namespace

void finetune(const Request& request) {
  const Training& how = request.training;
  const bool saves_to_stdout = request.output == "/dev/stdout" || request.output == "/dev/fd/1";
  if (saves_to_stdout && request.json) fail("the model and the report of --json can't both go to stdout");
  if (request.options.threads > 0) set_num_threads(request.options.threads);
  call_operator("aten::manual_seed", Arguments::of(request.seed));
  const ScriptModule model = load(request.model, request.options);
  model->eval();  // Batch norm keeps the statistics of pretraining, which a small data set would only spoil.
  Dataset data = Dataset::open(how.data, recipe_for(model, how), how.val, request.seed);
  data.report();
  const std::vector<std::string>& classes = data.recipe.classes;
  if (classes.size() < 2) fail("{} has {} class, and training needs at least 2", how.data, classes.size());

  const bool is_frozen = adapt(model, how, data.training.read({0}).tensor("image"), classes.size());
  optim::Adam optimizer(model, {.lr = how.lr});
  const Checkpoint checkpoint(request, data, model, optimizer);
  const int64_t done = checkpoint.resume();
  checkpoint.save(done);  // An output that can't be written is better found now.
  if (done == 0) checkpoint.remove();

  if (is_frozen) {
    data.training = frozen_features(model, how, data.training);
    data.validation = frozen_features(model, how, data.validation);
  }
  const nn::Ref<> network = is_frozen ? model->get_submodule(how.head) : nn::Ref<>(model);
  const int64_t held_out = data.validation.size;
  const auto validate = [&] { return run_epoch(network, data.validation, how.batch_size, 0, nullptr, "validation"); };
  std::optional<Score> validated;
  for (int64_t epoch = done + 1; epoch <= how.epochs; ++epoch) {
    const std::string title = fmt::format("epoch {}/{}", epoch, how.epochs);
    const Score trained = run_epoch(network, data.training, how.batch_size, request.seed + epoch, &optimizer, title);
    validated = validate();
    // By now every image has been read, so a damaged one never leaves a checkpoint that its removal would outdate.
    checkpoint.save(epoch);
    fmt::print(stderr, "{}: {}{}\n", title, trained.text(), held_out > 0 ? "; validation " + validated->text() : "");
  }
  if (!validated) validated = validate();
  model->save(request.output, data.recipe.extra_files());
  checkpoint.remove();

  const Value accuracy = held_out > 0 ? validated->accuracy() : Value();
  if (request.json) {
    const Dict skipped;
    for (const auto& [path, reason] : data.skipped) skipped.set(path, reason);
    return print_json(Dict{{"output", request.output},
                           {"classes", classes},
                           {"training_samples", data.training.size},
                           {"validation_samples", held_out},
                           {"validation_accuracy", accuracy},
                           {"skipped", skipped}});
  }
  fmt::print(saves_to_stdout ? stderr : stdout, "Saved {}{}\n", request.output,
             held_out > 0 ? ", with validation " + validated->text() : "");
}

}  // namespace rush::cli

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
#include "cli/training/ranks.h"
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
  // Each rank computes a stretch of one length, so the last ones may have to repeat the last sample.
  const int64_t length = (images.size - 1) / distributed::get_world_size() + 1;
  Progress progress("features", length);
  std::vector<TensorDict> batches;
  for (int64_t first = 0; first < length; first += request.batch_size) {
    std::vector<int64_t> samples(std::min(request.batch_size, length - first));
    std::iota(samples.begin(), samples.end(), distributed::get_rank() * length + first);
    for (int64_t& sample : samples) sample = std::min(sample, images.size - 1);
    const TensorDict& batch = batches.emplace_back(images.read(samples));
    batch.set("image", model(batch.tensor("image")));
    progress.advance(samples.size());
  }
  model[request.head] = head;
  const TensorDict own = cat(batches);
  const auto gathered = [&](const char* key) {
    const Tensor part = own.tensor(key);
    return distributed::get_world_size() == 1 ? part : cat(distributed::all_gather(part));
  };
  const TensorDict all({{"image", gathered("image")}, {"label", gathered("label")}},
                       {length * distributed::get_world_size()});
  return {images.size, [all](const std::vector<int64_t>& samples) { return all.index({Tensor::from(samples)}); }};
}

struct Score {
  double loss = 0;
  int64_t right = 0;
  int64_t count = 0;

  double accuracy() const { return static_cast<double>(right) / count; }
  std::string text() const { return fmt::format("loss {:.4f}, accuracy {:.1f}%", loss / count, 100 * accuracy()); }

  Score of_all_ranks() const {
    const Tensor sums = Tensor::from<double>({loss, static_cast<double>(right), static_cast<double>(count)});
    distributed::all_reduce(sums);
    const std::vector<double> all = sums.to_vector<double>();
    return {all[0], std::llround(all[1]), std::llround(all[2])};
  }
};

/// One pass over the samples. With an optimizer, it trains. The ranks share each batch.
Score run_epoch(distributed::DistributedDataParallel& network, const Samples& data, int64_t batch_size, uint64_t seed,
                optim::Optimizer* optimizer, const std::string& title) {
  std::optional<NoGrad> no_grad;
  if (optimizer == nullptr) no_grad.emplace();
  Progress progress(title, data.size);
  Score score;
  const int ranks = distributed::get_world_size();
  for (const std::vector<int64_t>& whole : vision::shuffled_batches(data.size, batch_size * ranks, seed)) {
    const std::vector<int64_t> chosen = own_share(whole);
    if (optimizer != nullptr) optimizer->zero_grad();
    if (chosen.empty()) {
      if (optimizer == nullptr) continue;
      network.average_gradients();
      optimizer->step();
      continue;
    }
    const TensorDict batch = data.read(chosen);
    const Tensor scores = scores_in(network(batch.tensor("image")));
    const Tensor loss = nn::cross_entropy(scores, batch.tensor("label"));
    if (!std::isfinite(loss.item<double>())) fail("the loss is {}. Try a lower --lr", loss.item<double>());
    if (optimizer != nullptr) {
      // The shares of a last batch may differ in size, and yet each sample must weigh the same in the ranks' average.
      loss.backward(full({}, static_cast<double>(chosen.size()) * ranks / whole.size(), loss.dtype()));
      optimizer->step();
    }
    score.loss += loss.item<double>() * chosen.size();
    score.right += sum(eq(call_operator("aten::argmax", Arguments::of(scores, 1)).tensor(), batch.tensor("label")))
                       .item<int64_t>();
    score.count += chosen.size();
    progress.advance(whole.size(), score.text());
  }
  return score.of_all_ranks();
}

/// Whether it names a pipe, a device or an open descriptor, which has no folder of the user's around it.
bool is_stream(const std::filesystem::path& path) {
  std::error_code unreadable;
  return is_other(path, unreadable) || path == "/dev/stdout" || equivalent(path.parent_path(), "/dev/fd", unreadable);
}

/// What an interrupted run needs to go on. It lies beside the output until that has been written. A stream gets none.
/// It records the size of all ranks' batches together, so another count of ranks can resume it.
class Checkpoint {
 public:
  Checkpoint(const Request& request, const Dataset& data, const ScriptModule& model, optim::Optimizer& optimizer)
      : path_(is_stream(request.output) || !is_first_rank() ? "" : request.output + ".checkpoint"),
        model_(model),
        optimizer_(optimizer) {
    const Training& how = request.training;
    const auto whole = [](const std::string& path) { return std::filesystem::weakly_canonical(path).string(); };
    const auto run_with = [&](const Value& model_path, const Value& data_path) {
      return repr(List{model_path, data_path, data.training.size + data.validation.size, data.recipe.extra_files(),
                       how.head, how.lr, how.batch_size * distributed::get_world_size(),
                       how.val.value_or(Dataset::kUsualShare), request.seed, how.unfreeze, how.lora});
    };
    run_ = run_with(whole(request.model), whole(how.data));
    // Each machine may keep the files in a place of its own.
    require_same_on_all_ranks(fmt::format("{} for {} epochs", run_with({}, {}), how.epochs));
  }

  /// Returns how many epochs were done.
  int64_t resume() const {
    const std::optional<Value> found = load_from_first_rank(path_);
    if (!found) return 0;
    const Value& saved = *found;
    if (saved["epochs"].to_int() == 0) return 0;  // It holds no work.
    if (is_first_rank() && !equal(saved["run"], run_))
      fail("{} is from a run with other data or settings. Repeat those to resume it, or remove it", path_);
    model_->load_state_dict(saved["parameters"], /*strict=*/false);
    optimizer_.load_state_dict(saved["optimizer"]);
    say_once("Resuming after epoch {}, from {}\n", saved["epochs"].to_int(), path_);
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

void train_and_save(const Request& request) {
  const Training& how = request.training;
  const bool saves_to_stdout = request.output == "/dev/stdout" || request.output == "/dev/fd/1";
  if (saves_to_stdout && request.json) fail("the model and the report of --json can't both go to stdout");
  if (request.options.threads > 0) set_num_threads(request.options.threads);
  call_operator("aten::manual_seed", Arguments::of(request.seed));
  const ScriptModule model = load(request.model, request.options);
  model->eval();  // Batch norm keeps the statistics of pretraining, which a small data set would only spoil.
  Dataset data = Dataset::open(how.data, recipe_for(model, how), how.val, request.seed);
  if (is_first_rank()) data.report();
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
  distributed::DistributedDataParallel network(is_frozen ? model->get_submodule(how.head) : nn::Ref<>(model));
  const int64_t held_out = data.validation.size;
  const auto validate = [&] { return run_epoch(network, data.validation, how.batch_size, 0, nullptr, "validation"); };
  std::optional<Score> validated;
  for (int64_t epoch = done + 1; epoch <= how.epochs; ++epoch) {
    const std::string title = fmt::format("epoch {}/{}", epoch, how.epochs);
    const Score trained = run_epoch(network, data.training, how.batch_size, request.seed + epoch, &optimizer, title);
    validated = validate();
    // By now every image has been read, so a damaged one never leaves a checkpoint that its removal would outdate.
    checkpoint.save(epoch);
    say_once("{}: {}{}\n", title, trained.text(), held_out > 0 ? "; validation " + validated->text() : "");
  }
  if (!validated) validated = validate();
  if (!is_first_rank()) return;
  if (how.merge) nn::merge_lora(model);
  model->save(request.output, data.recipe.extra_files());
  if (!how.weights.empty()) save_weights(how.weights, model->state_dict());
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

}  // namespace

void finetune(const Request& request) {
  distributed::init_process_group();
  try {
    train_and_save(request);
  } catch (Error& error) {
    if (distributed::get_world_size() > 1) error.name_subject(fmt::format("rank {}", distributed::get_rank()));
    throw;
  }
}

}  // namespace rush::cli

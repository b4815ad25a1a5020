#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "cli/commands.h"
#include "cli/failure.h"
#include "cli/json.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "rushlight/ops/functions.h"
#include "rushlight/quantize/quantize.h"
#include "rushlight/vision/images.h"

namespace rush::cli {
namespace {

namespace fs = std::filesystem;

/// The images and the files of tensors in a folder and below it, sorted. Hidden ones don't count.
std::vector<std::string> input_files_in(const std::string& folder) {
  std::vector<std::string> files;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    const fs::path& path = entry->path();
    const std::string extension = path.extension();
    if (path.filename().string().starts_with('.') || path.filename() == "__MACOSX") {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file() && (vision::has_image_extension(path) || extension == ".npy" ||
                                            extension == ".npz" || extension == ".safetensors")) {
      files.push_back(path);
    }
  }
  if (files.empty()) fail("{} holds no image, and no .npy, .npz or .safetensors file", folder);
  std::ranges::sort(files);
  return files;
}

/// Of a folder's files it takes some from all over, so that every class of images is seen.
std::vector<std::string> calibration_files(const Request& request) {
  std::vector<std::string> files;
  for (const std::string& path : request.quantizing.calibration) {
    if (!fs::exists(path)) fail("there is no file or folder {}", path);
    const std::vector<std::string> found = fs::is_directory(path) ? input_files_in(path) : std::vector{path};
    const size_t count = std::min<size_t>(found.size(), request.quantizing.count);
    for (size_t i = 0; i < count; ++i) files.push_back(found[i * found.size() / count]);
  }
  return files;
}

/// One call for each file.
std::vector<Arguments> calibration_calls(const ScriptModule& model, const Request& request,
                                         const std::vector<std::string>& files) {
  const std::optional<vision::Recipe> recipe = vision::Recipe::of(model);
  if (!recipe && std::ranges::any_of(files, vision::has_image_extension))
    say(stderr, "rushlight: the model doesn't say how it wants images, so ImageNet's recipe is used\n");
  std::vector<Arguments> calls;
  for (const std::string& file : files) try {
      const Input input{.text = file};
      calls.push_back(vision::has_image_extension(file)
                          ? Arguments::of(unsqueeze(recipe.value_or(vision::Recipe())(vision::read_image(file)), 0))
                          : bind_inputs(model, request.method, {&input, 1}, request.seed, request.options.limits));
    } catch (Error& error) {
      if (!std::string_view(error.what()).starts_with(file)) error.name_subject(file);
      throw;
    }
  return calls;
}

/// Throws an error that names the first file for which the model fails by itself, or which holds a NaN.
void blame_file(const ScriptModule& model, const QuantizeOptions& options, const std::vector<std::string>& files) {
  for (size_t i = 0; i < files.size(); ++i) try {
      for (const Value& x : options.calibration[i].values()) {
        if (x.is_tensor() && sum(ne(x.tensor(), x.tensor())).item<bool>()) fail("an input holds a NaN");
      }
      model->call(options.calibration[i], options.method);
    } catch (Error& error) {
      error.add_note("for the calibration file " + files[i]);
      throw;
    }
}

Dict as_json(const QuantizationReport& report) {
  const auto optional = [](std::optional<double> x) { return x ? Value(*x) : Value(); };
  const List outputs, layers;
  for (const auto& [name, error, largest] : report.outputs)
    outputs.edit().emplace_back(Dict{{"name", name}, {"error", error}, {"largest_difference", largest}});
  for (const auto& [name, format, bytes, error] : report.layers)
    layers.edit().emplace_back(Dict{{"name", name}, {"format", format}, {"bytes", bytes}, {"error", optional(error)}});
  return {{"bytes_before", report.bytes_before},
          {"bytes_after", report.bytes_after},
          {"seconds_before", optional(report.seconds_before)},
          {"seconds_after", optional(report.seconds_after)},
          {"outputs", outputs},
          {"layers", layers}};
}

void print_cost(const QuantizationReport& report) {
  constexpr size_t kLayersShown = 10;
  const auto percent = [](double share) { return fmt::format("{:.2f}%", 100 * share); };
  const auto ratio = [](double before, double after) { return fmt::format("{:.2f}x", before / after); };
  Table totals = {{"", "before", "after", "gain"},
                  {"size", show_bytes(report.bytes_before), show_bytes(report.bytes_after),
                   ratio(report.bytes_before, report.bytes_after)}};
  if (report.seconds_before && report.seconds_after) {
    totals.push_back({"time", show_seconds(*report.seconds_before), show_seconds(*report.seconds_after),
                      ratio(*report.seconds_before, *report.seconds_after)});
  }
  print_table(totals, "<>>>");

  const auto count = [&](std::string_view format) {
    return std::ranges::count(report.layers, format, &QuantizationReport::Layer::format);
  };
  say(stdout, "\n{} of {} weights are quantized. --json lists them.\n", std::ssize(report.layers) - count("float32"),
      report.layers.size());
  if (count("int8 stored") > 0)
    say(stdout, "{} of them are only stored in 8 bits, and run in float32. Convolutions need --calibration.\n",
        count("int8 stored"));
  if (!report.seconds_after) return say(stdout, "To see the time and the error, give a sample with --input.\n");

  Table outputs = {{"output", "error", "largest difference"}};
  for (const auto& [name, error, largest] : report.outputs)
    outputs.push_back({name.empty() ? "result" : name, percent(error), fmt::format("{:.3g}", largest)});
  Table layers = {{"the layers that lose most", "format", "error"}};
  for (const auto& [name, format, bytes, error] : report.layers) {
    if (error && layers.size() <= kLayersShown) layers.push_back({name, format, percent(*error)});
  }
  say(stdout, "\n");
  print_table(outputs, "<>>");
  say(stdout, "\n");
  print_table(layers, "<<>");
}

}  // namespace

void quantize(const Request& request) {
  const Quantizing& how = request.quantizing;
  if (std::error_code missing; fs::equivalent(request.model, request.output, missing))
    fail<UsageError>("quantizing can't be undone, so the output must be another file than the model");
  if (how.max_error && request.inputs.empty() && how.calibration.empty())
    fail<UsageError>("--max-error needs inputs to measure it on, from --input, --random or --calibration");
  if (how.max_error && *how.max_error < 0) fail<UsageError>("--max-error must be a share, such as 0.01");
  const ScriptModule model = open_model(request.model, request.options);
  const std::vector<std::string> files = calibration_files(request);
  QuantizeOptions options{calibration_calls(model, request, files), {}, how.skip, how.max_error, request.method};
  if (!request.inputs.empty())
    options.samples.push_back(bind_inputs(model, request.method, request.inputs, request.seed, request.options.limits));
  const Quantized result = [&] {
    try {
      return quantize_with_report(model, how.scheme, options);
    } catch (const Error&) {
      blame_file(model, options, files);
      throw;
    }
  }();
  result.model->save(request.output);
  request.json ? print_json(as_json(result.report)) : print_cost(result.report);
}

}  // namespace rush::cli

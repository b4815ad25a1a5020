#include <CLI/CLI.hpp>
#include <cstdio>
#include <new>

#include "cli/commands.h"
#include "cli/failure.h"
#include "cli/literal.h"
#include "cli/terminal.h"
#include "rushlight/base/settings.h"
#include "rushlight/base/version.h"

namespace rush::cli {
namespace {

constexpr int kBadInput = 1;
constexpr int kBadUsage = 2;

constexpr const char* kExamples = R"(Examples:
  rushlight inspect model.pt
  rushlight run model.pt --random 1x3x224x224
  rushlight run model.pt --input image.npy --output result.npz
  rushlight bench model.pt --random 1x3x224x224 --threads 2 --profile
  rushlight graph model.pt --random 1x3x224x224 --depth 2 -o model.svg
  rushlight finetune model.pt --data photos --head fc -o tuned.pt
  rushlight quantize model.pt --calibration photos -o small.pt

The exit status is 1 for bad input and 2 for bad usage.)";

constexpr const char* kInputExamples = R"(Inputs:
  --input a.npy --input 16000        unnamed inputs bind in order
  --input mask=m.npy                 by the parameter's name
  --input batch.rgb=a.npy            an entry of a dict
  --input state.0=h.npy              an item of a tuple or a list
  --input inputs.npz                 an .npz or .safetensors file binds by its keys
  --input 'names=["cat", "dog"]'     containers and tensors may be written in JSON
  --input samples.csv                a table with one sample a row, as float32 or as in ids.csv:int64
  --input photo.jpg                  a PNG, JPEG or WebP image, preprocessed as the model says
  --random ids=1x128:int64           floats are standard normal; integers are 0 or 1)";

CLI::App* add_command(CLI::App& app, Request& request, const char* name, const char* summary) {
  CLI::App* command = app.add_subcommand(name, summary);
  command->add_flag("--json", request.json, "Print the result as JSON");
  command->footer("");
  return command;
}

CLI::App* add_model_command(CLI::App& app, Request& request, const char* name, const char* summary) {
  CLI::App* command = add_command(app, request, name, summary);
  command->add_option("MODEL", request.model, "A model file that PyTorch saved, or a .py file of functions")
      ->required()
      ->type_name("");
  command->add_option("--max-memory", request.options.max_memory, "Refuse to use more, as in 500M or 2G")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false).description(""))
      ->type_name("BYTES");
  const auto set_limits = [&request](const std::vector<std::string>& settings) {
    for (const std::string& setting : settings) {
      const size_t equals = setting.find('=');
      const std::optional<int64_t> value =
          equals == setting.npos ? std::nullopt : parse_int(setting.substr(equals + 1));
      if (!value) fail<UsageError>("--limit takes a name and a number, such as nesting=1000, but got '{}'", setting);
      request.options.limits.set(setting.substr(0, equals), *value);
    }
  };
  command->add_option_function<std::vector<std::string>>("--limit", set_limits, "Change a limit that an error names")
      ->allow_extra_args(false)
      ->type_name("NAME=N");
  command->add_flag("!--no-checksums", request.options.verify_checksums, "Leave the weights' checksums untested");
  return command;
}

void add_processor_options(CLI::App& command, Request& request) {
  command.add_option("--threads", request.options.threads, "How many threads to use (every core)")
      ->check(CLI::Range(1, 1024).description(""))
      ->type_name("N");
  command.add_option("--device", request.options.device, "Where to run: cpu, cuda or cuda:N (cpu)")->type_name("NAME");
  command.add_flag_callback(
      "--tf32", [&request] { request.options.tf32 = true; },
      "Let a GPU round the factors of all float32 products to TF32");
  command.add_flag_callback(
      "--no-tf32", [&request] { request.options.tf32 = false; }, "Keep a GPU's convolutions in full float32");
}

CLI::App* add_call_command(CLI::App& app, Request& request, const char* name, const char* summary) {
  CLI::App* command = add_model_command(app, request, name, summary);
  command->add_option("--method", request.method, "The method to call (forward)")->type_name("NAME");
  // Taking extra arguments would also make CLI11 split a literal such as [1, 2] at its commas.
  const auto add_repeatable = [&](const char* flag, const char* form, const std::string& help) {
    return command->add_option(flag, help)->type_name(form)->take_all()->allow_extra_args(false);
  };
  CLI::Option* input = add_repeatable("--input", "[NAME=]FILE_OR_LITERAL", "An argument. Repeat it for more");
  CLI::Option* random = add_repeatable("--random", "[NAME=]1x3x224x224[:DTYPE]", "A random tensor (float32)");
  command->add_option("--seed", request.seed, "The seed of the random tensors (0)")->type_name("N");
  add_processor_options(*command, request);
  command->add_option("--timeout", request.options.timeout, "Give up on a call that runs for this long")
      ->check(CLI::PositiveNumber.description(""))
      ->type_name("S");
  command->add_flag("!--no-compile", request.options.compile, "Run one operator at a time, in the interpreter");
  command->add_flag("!--no-winograd", request.options.winograd, "Keep convolutions direct, which rounds less");
  command->add_flag("--skip-padding", request.options.skip_padding,
                    "Leave out the tokens that an attention mask hides");
  command->footer(kInputExamples);

  // The two flags share one order.
  command->parse_complete_callback([=, &request] {
    auto next_input = input->results().begin(), next_random = random->results().begin();
    for (const CLI::Option* option : command->parse_order()) {
      if (option == input) request.inputs.push_back(parse_input(*next_input++));
      if (option == random) request.inputs.push_back(parse_random(*next_random++));
    }
  });
  return command;
}

void add_graph_command(CLI::App& app, Request& request) {
  CLI::App* command = add_call_command(app, request, "graph", "Draw how tensors flow through a model");
  command->remove_option(command->get_option("--json"));
  command->add_option("-o,--output", request.output, "Where to save it (DOT on stdout)")->type_name("FILE.svg|.dot");
  command->add_option("--tensorboard", request.tensorboard, "Add it to a TensorBoard log folder")->type_name("FOLDER");
  command
      ->add_option("--stage", request.stage, "The model's own operators, the primitives, or the plans' steps (source)")
      ->check(CLI::IsMember({"source", "converted", "fused"}))
      ->type_name("");
  command->add_option("--depth", request.depth, "Draw a module this many levels down as one box")
      ->check(CLI::Range(1, 1000).description(""))
      ->type_name("N");
  command->final_callback([&] { graph(request); });
}

void add_finetune_command(CLI::App& app, Request& request) {
  CLI::App* command = add_model_command(app, request, "finetune", "Give an image classifier a new head, and train it");
  Training& how = request.training;
  const auto count = CLI::Range(1, 1 << 20).description("");
  command
      ->add_option("--data", how.data, "Class folders of images, perhaps in train and val, or a memmapped TensorDict")
      ->required()
      ->type_name("PATH");
  command->add_option("--head", how.head, "The module to replace, such as fc")->required()->type_name("NAME");
  command->add_option("-o,--output", request.output, "Where to save the result")->required()->type_name("FILE.pt");
  command->add_option("--epochs", how.epochs, "How many passes to make (5)")->check(count)->type_name("N");
  command->add_option("--lr", how.lr, "Adam's learning rate (0.001)")
      ->check(CLI::PositiveNumber.description(""))
      ->type_name("R");
  command->add_option("--batch-size", how.batch_size, "Images in a step, on each rank under mpirun (32)")
      ->check(count)
      ->type_name("N");
  command->add_option("--val", how.val, "The share to hold out (the val folder, or 0.2)")
      ->check(CLI::Range(0.0, 0.99).description(""))
      ->type_name("SHARE");
  command->add_option("--size", how.size, "The side of the cropped image (the model's own, or 224)")
      ->check(CLI::Range(1, 16384).description(""))
      ->type_name("N");
  command->add_option("--mean", how.mean, "What to subtract (the model's own, or ImageNet's)")
      ->expected(3)
      ->delimiter(',')
      ->type_name("R,G,B");
  command->add_option("--std", how.std, "What to divide by (likewise)")
      ->expected(3)
      ->delimiter(',')
      ->type_name("R,G,B");
  command->add_option("--unfreeze", how.unfreeze, "Also train these modules or parameters")
      ->allow_extra_args(false)
      ->type_name("GLOB");
  CLI::Option* lora =
      command->add_option("--lora", how.lora, "Also train low-rank adapters")->check(count)->type_name("RANK");
  command->add_flag("--merge", how.merge, "Merge the adapters into the weights before saving")->needs(lora);
  command->add_option("--save-weights", how.weights, "Also save the state dict, for PyTorch to load")
      ->type_name("FILE");
  command->add_option("--seed", request.seed, "The seed of the new weights and the order (0)")->type_name("N");
  add_processor_options(*command, request);
  command->final_callback([&] { finetune(request); });
}

void add_quantize_command(CLI::App& app, Request& request) {
  CLI::App* command = add_call_command(app, request, "quantize", "Store a model's weights in fewer bits");
  Quantizing& how = request.quantizing;
  command->add_option("-o,--output", request.output, "Where to save the result")->required()->type_name("FILE.pt");
  command->add_option("--scheme", how.scheme, "What to store the weights as (int8)")
      ->check(CLI::IsMember({"int8", "int4", "float16", "bfloat16"}))
      ->type_name("");
  command->add_option("--calibration", how.calibration, "Typical inputs: folders of images, or a file for each call")
      ->type_name("PATH");
  command->add_option("--count", how.count, "The most files to take from each folder (100)")
      ->check(CLI::Range(1, 1 << 20).description(""))
      ->type_name("N");
  command->add_option("--skip", how.skip, "Leave these modules or weights in float32")
      ->allow_extra_args(false)
      ->type_name("GLOB");
  command->add_option("--max-error", how.max_error, "Leave layers in float32 until no output's error is above this")
      ->type_name("SHARE");
  command->final_callback([&] { quantize(request); });
}

int execute(int argc, char** argv) {
  set_warning_handler([](std::string_view message) { say(stderr, "rushlight: warning: {}\n", message); });
  Request request;
  CLI::App app("Runs PyTorch model files, compiled, without PyTorch.", "rushlight");
  app.set_version_flag("--version", "rushlight " + std::string(version()));
  app.footer(kExamples);
  app.require_subcommand(0, 1);

  CLI::App* running = add_call_command(app, request, "run", "Call a model, and print or save what it returns");
  running->add_option("--output", request.output, "Save the result's tensors")->type_name("FILE.npz|.safetensors");
  running->final_callback([&] { run(request); });

  add_model_command(app, request, "inspect", "Show a model's modules, methods and unsupported operators")
      ->final_callback([&] { inspect(request); });

  CLI::App* timing = add_call_command(app, request, "bench", "Time loading, the first call and the steady state");
  CLI::Option* profile =
      timing->add_flag("--profile", request.profile, "Also show the time of each layer, and where each plan ends");
  timing->add_option("--by", request.grouping, "Total the profile by this, with the slowest first")
      ->check(CLI::IsMember({"step", "operator", "module"}))
      ->needs(profile);
  timing->add_option("--seconds", request.seconds, "How long to keep calling (1)")
      ->check(CLI::Range(0.0, 3600.0).description(""))
      ->type_name("S");
  timing->final_callback([&] { bench(request); });

  add_graph_command(app, request);
  add_finetune_command(app, request);
  add_quantize_command(app, request);
  app.add_subcommand("export", "Make a model file from PyTorch code, with the Python package's command")
      ->prefix_command()
      ->final_callback([] { throw UsageError("export runs the model in PyTorch. Use `python -m rushlight export`"); });

  CLI::App* listing = add_command(app, request, "ops", "List the supported operators");
  listing->add_option("FILTER", request.filter, "List only those whose names hold this")->type_name("");
  listing->final_callback([&] { list_operators(request); });

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kBadUsage;
  }
  if (std::fflush(stdout) != 0) throw Error("the result couldn't be written to stdout");
  return 0;
}

int report(const char* message, int status) {
  std::fprintf(stderr, "rushlight: %s\n%s", printable(message, /*keeps_lines=*/true).c_str(),
               status == kBadUsage ? "Run with --help for the usage.\n" : "");
  return status;
}

}  // namespace
}  // namespace rush::cli

int main(int argc, char** argv) {
  using namespace rush::cli;
  try {
    return execute(argc, argv);
  } catch (const UsageError& error) {
    return report(error.what(), kBadUsage);
  } catch (const std::bad_alloc&) {
    return report("out of memory", kBadInput);
  } catch (const std::exception& error) {
    return report(error.what(), kBadInput);
  }
}

#include <CLI/CLI.hpp>
#include <cstdio>
#include <new>

#include "cli/commands.h"
#include "cli/failure.h"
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

The exit status is 1 for bad input and 2 for bad usage.)";

constexpr const char* kInputExamples = R"(Inputs:
  --input a.npy --input 16000        unnamed inputs bind in order
  --input mask=m.npy                 by the parameter's name
  --input batch.rgb=a.npy            an entry of a dict
  --input state.0=h.npy              an item of a tuple or a list
  --input inputs.npz                 an .npz or .safetensors file binds by its keys
  --input 'names=["cat", "dog"]'     containers and tensors may be written in JSON
  --random ids=1x128:int64           floats are standard normal; integers are 0 or 1)";

CLI::App* add_command(CLI::App& app, Request& request, const char* name, const char* summary) {
  CLI::App* command = app.add_subcommand(name, summary);
  command->add_flag("--json", request.json, "Print the result as JSON");
  command->footer("");
  return command;
}

CLI::App* add_model_command(CLI::App& app, Request& request, const char* name, const char* summary) {
  CLI::App* command = add_command(app, request, name, summary);
  command->add_option("MODEL", request.model, "A model file that PyTorch saved")->required()->type_name("");
  return command;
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
  command->add_option("--threads", request.options.threads, "How many threads to use (every core)")
      ->check(CLI::Range(1, 1024).description(""))
      ->type_name("N");
  command->add_flag("!--no-compile", request.options.compile, "Run one operator at a time, in the interpreter");
  command->add_flag("!--no-winograd", request.options.winograd, "Keep 3x3 convolutions direct, which rounds less");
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

int execute(int argc, char** argv) {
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
  timing->add_flag("--profile", request.profile, "Also show the time of each layer, and where each plan ends");
  timing->add_option("--seconds", request.seconds, "How long to keep calling (1)")
      ->check(CLI::Range(0.0, 3600.0).description(""))
      ->type_name("S");
  timing->final_callback([&] { bench(request); });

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
  std::fprintf(stderr, "rushlight: %s\n%s", message, status == kBadUsage ? "Run with --help for the usage.\n" : "");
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

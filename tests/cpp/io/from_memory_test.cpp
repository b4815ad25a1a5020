// Loading from bytes and from streams.

#include <fstream>
#include <sstream>

#include "fixtures.h"
#include "rushlight/io/weights.h"
#include "rushlight/jit/script_module.h"

namespace rush {
namespace {

using fixtures::Refused;

TEST(FromMemory, AModelOutlivesItsBytes) {
  std::string file = fixtures::contents_of("examples/shapes.pt");
  const ScriptModule model = load(std::as_bytes(std::span(file)), {.threads = 1});
  file.assign(file.size(), '?');
  const auto bias = [](const ScriptModule& m) { return m->attr("classify.bias").tensor().to_vector<float>(); };
  EXPECT_EQ(bias(model), bias(load("examples/shapes.pt")));
}

TEST(FromMemory, AStreamIsReadFromItsPositionWhateverItsLength) {
  const fixtures::TemporaryFolder folder;
  for (const int64_t count : {1, 100'000}) {
    std::vector<float> values(count);
    values.back() = 7;
    save_weights(folder / "w.safetensors", Dict{{"x", Tensor::from(values)}}, {{"format", "pt"}});
    const std::string file = fixtures::contents_of(folder / "w.safetensors");
    std::istringstream stream("header" + file);
    stream.exceptions(std::ios::failbit | std::ios::badbit);
    stream.ignore(6);
    EXPECT_EQ(load_weights(stream)["x"].tensor().to_vector<float>(), values);
    EXPECT_EQ(load_metadata(std::as_bytes(std::span(file))).at("format").string(), "pt");
  }
}

TEST(FromMemory, AStreamThatFailsIsAFileError) {
  const fixtures::TemporaryFolder folder;
  std::ifstream model("examples/shapes.pt", std::ios::binary);
  EXPECT_TRUE(load(model)->has_attr("names"));
  EXPECT_THAT([&] { load(model); }, Refused("<stream>: it is empty"));
  std::ifstream absent(folder / "absent.pt");
  EXPECT_THAT([&] { load(absent); }, Refused("<stream>: it can't be read"));
  std::ifstream directory(folder.path());
#ifdef _LIBCPP_VERSION
  // libc++ reports a failed read as the end of the file.
  EXPECT_THAT([&] { load(directory); }, Refused("<stream>: it is empty"));
#else
  EXPECT_THAT([&] { load(directory); }, Refused("<stream>: it can't be read"));
#endif
}

}  // namespace
}  // namespace rush

#include "frontend/model_file.h"

#include "core/storage.h"
#include "formats/file_kind.h"
#include "io/fixtures.h"

namespace rush::archive {
namespace {

using namespace fixtures;
using namespace pickled;
using namespace std::string_literals;

constexpr const char* kCode = R"(class Net(Module):
  __parameters__ = ["weight", ]
  __buffers__ = []
  weight : Tensor
  flat : List[Tensor]
  points : List[__torch__.Point]
  mode : __torch__.Mode
  def forward(self: __torch__.Net) -> Tensor:
    return CONSTANTS.c0
class Restored(Module):
  def __setstate__(self: __torch__.Restored, state: __torch__.Point) -> NoneType:
    return None
class Point(NamedTuple):
  x : int
class Mode(Enum):
  FAST = 1
)";

std::string net() {
  return object("Net", dict(text("weight") + tensor("0", 1) + "q\x01" +      //
                            text("flat") + list("h\x01" + tensor("1", 1)) +  //
                            text("points") + list(tuple(integer(3))) +       //
                            text("mode") + global("__torch__", "Mode") + integer(1) + "R"));
}

std::string archive_of(const std::string& root, const std::string& folder = "m/", const std::string& version = "3\n") {
  return zip_of({{folder + "extra/notes.txt", "hello"},
                 {folder + "data/0", io::pack(1.F)},
                 {folder + "data/1", io::pack(2.F)},
                 {folder + "data.pkl", whole(root)},
                 {folder + "code/__torch__.py", kCode},
                 {folder + "constants/0", io::pack(3.F)},
                 {folder + "constants.pkl", whole(tuple(tensor("0", 1)))},
                 {folder + "traced_inputs.pkl", whole(dict(text("forward") + list(tensor("0", 5))))},
                 {folder + "version", version}});
}

class ModelFiles : public testing::Test {
 protected:
  ModelFile open(const std::string& path) {
    const auto invoke = [&](const ir::Function& function, const Values& arguments) {
      invoked.push_back(function.qualified_name() + " " + repr(arguments.at(1)));
      return Value();
    };
    ModelFile model;
    io::reading_file(path, [&] { model = read_model(map_file(path), invoke); });
    return model;
  }
  ModelFile read(const std::string& bytes) { return open(folder.write("model.pt", bytes)); }
  auto reading(const std::string& bytes) {
    return [=, this] { read(bytes); };
  }

  TemporaryFolder folder;
  std::vector<std::string> invoked;
};

TEST_F(ModelFiles, HoldObjectsOfTheirDeclaredTypes) {
  const ModelFile model = read(archive_of(net()));
  EXPECT_EQ(model.root->class_name(), "__torch__.Net");
  EXPECT_EQ(model.root->attr("weight").identity(), model.root->attr("flat")[0].identity());
  EXPECT_EQ(model.root->attr("points")[0]["x"].to_int(), 3);
  EXPECT_EQ(model.root->attr("mode")["name"].string(), "FAST");
  EXPECT_EQ(model.extra_files.at("notes.txt"), "hello");
}

TEST_F(ModelFiles, HoldTheirTensorsAsWeights) {
  const ModelFile model = read(archive_of(net()));
  const Tensor constant = model.root->cls()->find_method("forward")->graph().body.nodes.at(0).constant.tensor();
  EXPECT_EQ(constant.item<float>(), 3);
  EXPECT_EQ(constant.storage()->role(), Storage::Role::Buffer);
  EXPECT_EQ(model.root->attr("flat")[0].tensor().storage()->role(), Storage::Role::Parameter);
  EXPECT_EQ(model.root->attr("flat")[1].tensor().storage()->role(), Storage::Role::Buffer);
}

TEST_F(ModelFiles, GiveTheShapesOfTracedInputs) {
  const ModelFile model = read(archive_of(net()));
  EXPECT_EQ(model.example_inputs("forward").value().at(0).tensor().to_vector<float>(), std::vector<float>(5));
  EXPECT_FALSE(model.example_inputs("other").has_value());
}

TEST_F(ModelFiles, RunSetState) {
  read(archive_of(object("Restored", tuple(integer(4)))));
  EXPECT_THAT(invoked, testing::ElementsAre("Restored.__setstate__ Point(x=4)"));
}

TEST_F(ModelFiles, MayLieInAnyFolder) {
  for (const std::string root : {"", "outer/my model/"}) {
    EXPECT_EQ(read(archive_of(net(), root)).root->attr("weight").tensor().item<float>(), 1);
  }
}

TEST_F(ModelFiles, LeaveNothingBehind) {
  ModelFile model = read(archive_of(net()));
  model.root->cls()->find_method("forward")->graph();
  const std::weak_ptr<const void> code = model.code;
  const std::weak_ptr<Storage> weight = model.root->attr("weight").tensor().storage();
  model = {};
  EXPECT_TRUE(code.expired());
  EXPECT_TRUE(weight.expired());
}

TEST_F(ModelFiles, AreRefusedWhenDamaged) {
  EXPECT_THAT(reading(archive_of(object("Net", dict("")))), Refused("'weight' of __torch__.Net was not saved"));
  EXPECT_THAT(reading(archive_of(object("Other", dict("")))), Refused("doesn't define __torch__.Other"));
  EXPECT_THAT(reading(archive_of(object("Net", "N"))), Refused("model.pt: expected a dict, but got None"));
  EXPECT_THAT(reading(archive_of(integer(1))), Refused("in place of a module"));
  EXPECT_THAT(reading(archive_of(net(), "m/", "11\n")), Refused<UnsupportedError>("version 11"));
  EXPECT_THAT(reading(archive_of(net()).substr(0, 500)), Refused("model.pt: it is truncated"));
}

TEST_F(ModelFiles, NameWhatTheyAreInstead) {
  const std::pair<std::string, std::string> cases[] = {
      {"", "it is empty"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "a Git LFS pointer"},
      {"\n<!DOCTYPE html><html>", "an HTML page"},
      {"\x08\x08\x12\x07pytorch", "an ONNX file"},
      {"\x93NUMPY\1\0"s, "a NumPy array"},
      {io::pack(uint64_t{2}) + "{}", "a safetensors file"},
      {"\x1f\x8b\x08", "a gzip file"},
      {whole("N"), "a plain Python pickle"},
      {"hello", "no known format starts with the bytes 68 65 6c 6c 6f"},
      {zip_of({{"x.npy", ""}}), "a .npz file"},
      {zip_of({{"policy.pt", ""}}), "a zip archive of policy.pt"},
      {zip_of({{"w/data.pkl", whole(dict(text("w") + tensor("0", 1)))}, {"w/data/0", "1234"}}),
       "it holds a state dict (1 tensor), not a model. Read it with load_weights()"},
      {zip_of({{"w/data.pkl", whole(global("nets", "Net") + text("_forward_hooks"))}}), "a whole nn.Module"},
  };
  for (const auto& [bytes, verdict] : cases) EXPECT_THAT(reading(bytes), Refused(verdict));

  EXPECT_THAT(reading(zip_of({{"m/model.json", "{}"}})), Refused<UnsupportedError>("the model.json layout"));
  EXPECT_THAT(reading(zip_of({{"m/archive_format", "pt2"}, {"m/data/aotinductor/model/a.so", ""}})),
              Refused<UnsupportedError>("an AOTInductor package"));
  EXPECT_THAT([&] { load(folder / "absent.pt"); }, Refused("absent.pt: there is no such file"));
  EXPECT_THAT([&] { open(folder.path()); }, Refused("it is a directory"));
}

}  // namespace
}  // namespace rush::archive

#include "rushlight/io/tensor_files.h"

#include "io/fixtures.h"

namespace rush {
namespace {

using namespace fixtures;
using namespace std::string_literals;
using io::pack;
using testing::ElementsAre;

class TensorFiles : public testing::Test {
 protected:
  NamedTensors load(const std::string& bytes) const { return load_tensors(folder.write("file", bytes)); }

  static std::string npy(const std::string& descr, const std::string& order, const std::string& shape) {
    const std::string header = "{'descr': " + descr + ", 'fortran_order': " + order + ", 'shape': " + shape + ", }\n";
    return "\x93NUMPY\3\0"s + pack(static_cast<uint32_t>(header.size())) + header;
  }

  static std::string safetensors(const std::string& entry) {
    const std::string header = R"({"__metadata__": {"format": "pt"}, "w": )" + entry + "}";
    return pack(uint64_t{header.size()}) + header;
  }

  TemporaryFolder folder;
};

TEST_F(TensorFiles, ComeBackAsTheyWereSaved) {
  const Tensor matrix = Tensor::from<float>({1, 2, 3, 4, 5, 6}, {2, 3});
  const NamedTensors saved = {{"flags", Tensor::from<bool>({true, false, true})},
                              {"a \"b\"/é", matrix.view_at({3, 2}, {1, 3}, 0)},
                              {"scalar", Tensor::from<int64_t>({-7}, {})},
                              {"empty", Tensor::empty({0, 1}, DType::Float16)}};
  for (const std::string name : {"t.npz", "t.safetensors"}) {
    save_tensors(folder / name, saved);
    const NamedTensors loaded = load_tensors(folder / name);
    ASSERT_EQ(loaded.size(), saved.size());
    for (size_t i = 0; i < saved.size(); ++i) {
      EXPECT_EQ(loaded[i].first, saved[i].first);
      EXPECT_EQ(describe(loaded[i].second.type()), describe(saved[i].second.type()));
      EXPECT_EQ(loaded[i].second.to_vector<double>(), saved[i].second.to_vector<double>());
    }
  }
  save_tensors(folder / "t.npy", {{"ignored", matrix}});
  EXPECT_EQ(load_tensors(folder / "t.npy").at(0).second.to_vector<float>(), matrix.to_vector<float>());
}

TEST_F(TensorFiles, ReadFortranOrderAndBigEndian) {
  const Tensor tensor = load(npy("'>i2'", "True", "(2, 3)") + "\0\1\0\4\0\2\0\5\0\3\1\0"s).at(0).second;
  EXPECT_EQ(describe(tensor.type()), "int16[2, 3]");
  EXPECT_TRUE(tensor.is_contiguous());
  EXPECT_THAT(tensor.to_vector<int64_t>(), ElementsAre(1, 2, 3, 4, 5, 256));
}

TEST_F(TensorFiles, ReadAnyNonzeroByteAsTrue) {
  EXPECT_THAT(load(npy("'|b1'", "False", "(2,)") + "\0\7"s).at(0).second.to_vector<int64_t>(), ElementsAre(0, 1));
}

TEST_F(TensorFiles, RefuseBadArrays) {
  EXPECT_THAT([&] { load(npy("'<f4'", "False", "(3,)") + "1234"); }, Refused("takes 12 bytes"));
  EXPECT_THAT([&] { load(npy("'<f4'", "False", "(-1,)")); }, Refused("impossible shape (-1,)"));
  EXPECT_THAT([&] { load(npy("'<f4'", "False", "(4611686018427387904, 8)")); }, Refused("overflows"));
  EXPECT_THAT([&] { load(npy("'|O'", "False", "(1,)")); }, Refused<UnsupportedError>("dtype 'O'"));
  EXPECT_THAT([&] { load(npy("[('x', '<f4')]", "False", "(1,)")); }, Refused<UnsupportedError>("structured"));
}

TEST_F(TensorFiles, RefuseBadSafetensors) {
  const auto refusal = [&](const std::string& entry) {
    return [=, this] { load(safetensors(entry) + pack(1.F, 2.F)); };
  };
  EXPECT_THAT(refusal(R"({"dtype": "F32", "shape": [3], "data_offsets": [0, 8]})"),
              Refused("tensor 'w': a float32[3] tensor takes 12 bytes, but the file has 8"));
  EXPECT_THAT(refusal(R"({"dtype": "F32", "shape": [3], "data_offsets": [0, 12]})"), Refused("cut short"));
  EXPECT_THAT(refusal(R"({"dtype": "F32", "shape": [1], "data_offsets": [8, 4]})"), Refused("cut short"));
  EXPECT_THAT(refusal(R"({"dtype": "F32", "shape": [2]})"), Refused("no key 'data_offsets'"));
  EXPECT_THAT(refusal(R"({"dtype": "F4", "shape": [2], "data_offsets": [0, 8]})"), Refused<UnsupportedError>("F4"));
  EXPECT_THAT(refusal("{oops"), Refused("stops being JSON"));
  EXPECT_THAT(refusal(std::string(100000, '[')), Refused("nested too deeply"));
}

TEST_F(TensorFiles, WritesToATensorNeverReachItsFile) {
  const std::string path = folder / "w.safetensors";
  save_tensors(path, {{"w", Tensor::from<float>({1})}});
  *load_tensors(path).at(0).second.mutable_data<float>() = 2;
  EXPECT_EQ(load_tensors(path).at(0).second.item<float>(), 1);
}

TEST_F(TensorFiles, AFailedSaveLeavesOnlyTheOldFile) {
  const std::string path = folder.write("t.npz", "old");
  const NamedTensors tensors = {{"a", Tensor::from<float>({1})}, {"b", Tensor::empty({1}, DType::BFloat16)}};
  EXPECT_THAT([&] { save_tensors(path, tensors); }, Refused<UnsupportedError>("t.npz: NumPy has no bfloat16"));
  EXPECT_EQ(contents_of(path), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST_F(TensorFiles, RefuseWhatCannotBeSaved) {
  const Tensor one = Tensor::from<float>({1});
  EXPECT_THAT([&] { save_tensors(folder / "t.txt", {}); }, Refused<Error>("must end in .npy"));
  EXPECT_THAT([&] { save_tensors(folder / "t.npy", {{"a", one}, {"b", one}}); }, Refused<Error>("there are 2"));
  EXPECT_THAT([&] { save_tensors(folder / "t.npz", {{"a", one}, {"a", one}}); }, Refused<Error>("named 'a'"));
  EXPECT_THAT([&] { save_tensors(folder / "t.safetensors", {{"caf\xe9", one}}); },
              Refused<UnsupportedError>("isn't UTF-8"));
  EXPECT_THAT([&] { save_tensors(folder / "no/t.npz", {}); }, Refused("no/t.npz: it can't be written"));
}

}  // namespace
}  // namespace rush

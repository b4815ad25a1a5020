// An event file is a series of checksummed records, each an `Event` message. One holds a TensorFlow `GraphDef`.

#include <algorithm>
#include <bit>
#include <ctime>
#include <filesystem>

#include "base/check.h"
#include "base/output_file.h"
#include "formats/binary.h"
#include "formats/file_kind.h"
#include "rushlight/draw/picture.h"

namespace rush::draw {
namespace {

// The numbers of the fields that are used, by message.
enum EventField : uint8_t { kWallTime = 1, kFileVersion = 3, kGraphDef = 4 };
enum GraphField : uint8_t { kNode = 1, kVersions = 4, kProducer = 1 };
enum NodeField : uint8_t { kName = 1, kOp = 2, kInput = 3, kAttr = 5 };
enum AttrField : uint8_t { kKey = 1, kValue = 2, kList = 1, kShape = 7, kDim = 2, kSize = 1 };

// A message is its fields one after another. Each starts with its number and, in three bits, how it is encoded.
std::string varint(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}
std::string integer_field(unsigned field, int64_t number) { return varint(field << 3) + varint(number); }
std::string double_field(unsigned field, double number) { return varint(field << 3 | 1) + io::pack(number); }
/// A string or a nested message.
std::string bytes_field(unsigned field, const std::string& bytes) {
  return varint(field << 3 | 2) + varint(bytes.size()) + bytes;
}

/// CRC-32C, rotated and offset. zlib has only the other CRC-32.
uint32_t masked_checksum(std::string_view bytes) {
  uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0x82f63b78U;
  }
  return std::rotr(~crc, 15) + 0xa282ead8U;
}

std::string event_record(EventField field, const std::string& contents) {
  const std::string event = double_field(kWallTime, std::time(nullptr)) + bytes_field(field, contents);
  const std::string length = io::pack(uint64_t{event.size()});
  return length + io::pack(masked_checksum(length)) + event + io::pack(masked_checksum(event));
}

/// Slashes make TensorBoard's boxes, and it reads a colon or a caret as syntax.
std::string scoped_name(const std::string& title, const Picture::Node& node, size_t number) {
  using Kind = Picture::Node::Kind;
  std::string scope = node.kind == Kind::Input    ? "inputs"
                      : node.kind == Kind::Output ? "outputs"
                                                  : title + (node.module.empty() ? "" : "." + node.module);
  std::string label = node.label;
  for (std::string* text : {&scope, &label})
    std::ranges::replace_if(*text, [](char c) { return c == '/' || c == ':' || c == '^'; }, '_');
  std::ranges::replace(scope, '.', '/');
  return fmt::format("{}/{}.{}", scope, label, number);
}

std::string shape_attribute(const Dims& sizes) {
  std::string shape;
  for (const int64_t size : sizes) shape += bytes_field(kDim, integer_field(kSize, size));
  return bytes_field(kKey, "_output_shapes") + bytes_field(kValue, bytes_field(kList, bytes_field(kShape, shape)));
}

}  // namespace

void Picture::save_for_tensorboard(const std::string& folder) const {
  constexpr int kProducerVersion = 22;
  std::string graph;
  for (size_t i = 0; i < nodes_.size(); ++i) {
    std::string node = bytes_field(kName, scoped_name(title_, nodes_[i], i)) + bytes_field(kOp, nodes_[i].label);
    for (const size_t input : nodes_[i].inputs) node += bytes_field(kInput, scoped_name(title_, nodes_[input], input));
    if (nodes_[i].type) node += bytes_field(kAttr, shape_attribute(nodes_[i].type->sizes));
    graph += bytes_field(kNode, node);
  }
  graph += bytes_field(kVersions, integer_field(kProducer, kProducerVersion));

  io::reading_file(folder, [&] {
    std::error_code reported_by_the_file;
    std::filesystem::create_directories(folder, reported_by_the_file);
    OutputFile file(fmt::format("{}/events.out.tfevents.{}.rushlight", folder, std::time(nullptr)));
    file.write(event_record(kFileVersion, "brain.Event:2") + event_record(kGraphDef, graph));
    file.commit();
  });
}

}  // namespace rush::draw

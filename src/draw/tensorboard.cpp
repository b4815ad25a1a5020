// An event file is a series of checksummed records, each an `Event` message. One holds a TensorFlow `GraphDef`.

#include <algorithm>
#include <bit>
#include <ctime>
#include <filesystem>
#include <protozero/pbf_writer.hpp>

#include "base/check.h"
#include "base/output_file.h"
#include "formats/binary.h"
#include "formats/file_kind.h"
#include "rushlight/draw/picture.h"

namespace rush::draw {
namespace {

using protozero::pbf_writer;

// The numbers of the fields that are used, by message.
enum EventField : uint8_t { kWallTime = 1, kFileVersion = 3, kGraphDef = 4 };
enum GraphField : uint8_t { kNode = 1, kVersions = 4 };
enum NodeField : uint8_t { kName = 1, kOp = 2, kInput = 3, kAttr = 5 };
enum AttrField : uint8_t { kKey = 1, kValue = 2, kList = 1, kShape = 7, kDim = 2, kSize = 1 };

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
  std::string event;
  pbf_writer writer(event);
  writer.add_double(kWallTime, std::time(nullptr));
  writer.add_bytes(field, contents);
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

void add_shape(pbf_writer& node, const Dims& sizes) {
  pbf_writer entry(node, kAttr);
  entry.add_string(kKey, "_output_shapes");
  pbf_writer value(entry, kValue);
  pbf_writer list(value, kList);
  pbf_writer shape(list, kShape);
  for (const int64_t size : sizes) pbf_writer(shape, kDim).add_int64(kSize, size);
}

}  // namespace

void Picture::save_for_tensorboard(const std::string& folder) const {
  constexpr int kProducerVersion = 22;
  std::string graph;
  pbf_writer writer(graph);
  for (size_t i = 0; i < nodes_.size(); ++i) {
    pbf_writer node(writer, kNode);
    node.add_string(kName, scoped_name(title_, nodes_[i], i));
    node.add_string(kOp, nodes_[i].label);
    for (const size_t input : nodes_[i].inputs) node.add_string(kInput, scoped_name(title_, nodes_[input], input));
    if (nodes_[i].type) add_shape(node, nodes_[i].type->sizes);
  }
  pbf_writer(writer, kVersions).add_int32(1, kProducerVersion);

  io::reading_file(folder, [&] {
    std::error_code reported_by_the_file;
    std::filesystem::create_directories(folder, reported_by_the_file);
    OutputFile file(fmt::format("{}/events.out.tfevents.{}.rushlight", folder, std::time(nullptr)));
    file.write(event_record(kFileVersion, "brain.Event:2") + event_record(kGraphDef, graph));
    file.commit();
  });
}

}  // namespace rush::draw

#pragma once

#include <string>

#include "tensordict/node.h"

// Reads that work the same on ordinary and on lazy nodes.

namespace rush::tensordict {

/// Those of a lazy stack are the ones that all its members have.
std::shared_ptr<const KeyTable> keys_of(const Node& node);

/// A null handle unless the key leads to a dict. A lazy node makes a new child each time.
TensorDict child_of(const Node& node, const std::string& key);
/// Empty if there is no such key.
Item item_of(const Node& node, const std::string& key);
/// Whether the key leads to a tensor. This reads none.
bool has_tensor(const Node& node, const std::string& key);

/// Tells nodes apart, where an address wouldn't: by its kind, its parameters and its bases, if it is lazy.
void append_identity(const Node& node, std::string& identity);

/// The batch size after spelled-out indices.
Dims indexed_batch(const Dims& batch, const Indices& indices);

/// Whether all the ordinary nodes that it is made of pass the test.
bool all_bases(const Node& node, bool (*test)(const Node&));

[[noreturn]] void refuse_key(const Node& node, const NestedKey& path);

}  // namespace rush::tensordict

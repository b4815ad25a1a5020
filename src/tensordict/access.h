#pragma once

#include <string>

#include "tensordict/node.h"

// Reads that work the same on ordinary and on lazy nodes.

namespace rush::tensordict {

/// Those of a lazy stack are the ones that all its members have.
std::shared_ptr<const KeyTable> keys_of(const Node& node);
bool has_key(const Node& node, const std::string& key);

/// A null handle unless the key leads to a dict. A lazy node makes a new child each time.
TensorDict child_of(const Node& node, const std::string& key);
/// Empty if there is no such key.
Item item_of(const Node& node, const std::string& key);
/// Whether the key leads to a tensor. This reads none.
bool has_tensor(const Node& node, const std::string& key);

/// Tells nodes apart, where an address wouldn't: by its kind, its parameters and its bases, if it is lazy.
void append_identity(const Node& node, std::string& identity);

/// A lazy node's are made from those of its bases. Null if there are none.
std::shared_ptr<const Traits> traits_of(const Node& node);
/// The traits after the first `rank` batch dimensions gave way to others, each from one of them or, with -1, from none.
std::shared_ptr<const Traits> moved_traits(std::shared_ptr<const Traits> traits, int64_t rank, const Dims& origins);
/// Those origins, for spelled-out indices that leave `result_rank` dimensions.
Dims origins_of(const Indices& indices, int64_t rank, int64_t result_rank);

/// A sub-view, for spelled-out indices. That of a lazy stack is a stack of views of its members, where it can be.
TensorDict view_with(const TensorDict& base, std::shared_ptr<const Indices> indices);

/// The batch size after spelled-out indices.
Dims indexed_batch(const Dims& batch, const Indices& indices);

/// Whether all the ordinary nodes that it is made of pass the test.
bool all_bases(const Node& node, bool (*test)(const Node&));

[[noreturn]] void refuse_key(const Node& node, const NestedKey& path);

}  // namespace rush::tensordict

#pragma once

#include <memory>

#include "program/ir/class.h"
#include "program/source/library.h"

namespace rush::scripting {

/// The fields, constants, methods and hooks that a class or a module declares.
std::shared_ptr<const ir::Class> declare_class(Library& library, const Definition& definition);

/// The signature of a `def`. That of a method leaves out its first parameter.
Signature declare_signature(Library& library, const Stmt& def, bool is_method);

}  // namespace rush::scripting

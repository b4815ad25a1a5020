#pragma once

#include <cstdint>

namespace rush::io {

// clang-format off
/// Named as in Python's pickletools.
enum class Op : uint8_t {
  Mark = '(', EmptyTuple = ')', Stop = '.', BinBytes = 'B', ShortBinBytes = 'C', BinFloat = 'G', BinInt = 'J',
  BinInt1 = 'K', BinInt2 = 'M', None = 'N', BinPersId = 'Q', Reduce = 'R', BinString = 'T', ShortBinString = 'U',
  BinUnicode = 'X', EmptyList = ']', Append = 'a', Build = 'b', Global = 'c', Appends = 'e', BinGet = 'h',
  LongBinGet = 'j', BinPut = 'q', LongBinPut = 'r', SetItem = 's', Tuple = 't', SetItems = 'u', EmptyDict = '}',
  Proto = 0x80, NewObj = 0x81, Tuple1 = 0x85, Tuple2 = 0x86, Tuple3 = 0x87, NewTrue = 0x88, NewFalse = 0x89,
  Long1 = 0x8a, ShortBinUnicode = 0x8c, BinUnicode8 = 0x8d, BinBytes8 = 0x8e, EmptySet = 0x8f, AddItems = 0x90,
  FrozenSet = 0x91, StackGlobal = 0x93, Memoize = 0x94, Frame = 0x95, ByteArray8 = 0x96,
};
// clang-format on

}  // namespace rush::io

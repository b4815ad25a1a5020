"""The `rushlight` command of the Python package. It adds `export` to the compiled command's."""

import argparse
import os
import sys
import traceback
from pathlib import Path

from ._errors import Error

EXAMPLES = """examples:
  rushlight export timm:resnet18.a1_in1k --random 1x3x224x224 -o resnet18.pt
  rushlight export my_package.models:make_net --weights net.pth --random 1x48 -o net.pt
  rushlight export hf:sentence-transformers/all-MiniLM-L6-v2 --random input_ids=1x16:int64 \\
      --random attention_mask=1x16:int64 --dynamic 0,1 -o minilm.pt
  rushlight export hf:HuggingFaceTB/SmolLM2-135M-Instruct --dtype float32 -o smollm.pt

Without --random, a model of transformers that generates text is saved with its cache, to feed and reset."""


def parse_export(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "rushlight export",
        description="Trace a PyTorch model in eval mode, check it against PyTorch, and save it as TorchScript.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("model", metavar="package.module:factory | file.py:Class | timm:NAME | hf:NAME")
    parser.add_argument("--weights", metavar="FILE", help="a state dict or a checkpoint to load first")
    repeated = {"action": "append", "default": []}
    parser.add_argument("--random", metavar="[NAME=]1x3x224x224[:DTYPE]", help="an input", **repeated)  # type: ignore[arg-type]
    parser.add_argument("--dynamic", metavar="[NAME=]DIM,...", help="dimensions that must be free to vary", **repeated)  # type: ignore[arg-type]
    dtypes = ["float32", "float16", "bfloat16", "float64"]
    parser.add_argument("--dtype", choices=dtypes, help="convert the weights, which otherwise keep their dtype")
    parser.add_argument("-o", "--output", metavar="FILE.pt", required=True)
    options = parser.parse_args(arguments)
    if options.dynamic and not options.random:
        parser.error("--dynamic applies to the inputs that --random gives")
    return options


def origin_of(error: Exception) -> str:
    """The line of the model's code that an error came from."""
    others = [
        Path(module.__file__ or "").parent for name in ("torch", "rushlight") if (module := sys.modules.get(name))
    ]
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.line and not any(folder in Path(frame.filename).parents for folder in others):
            return f"\n  in {frame.name} ({frame.filename}:{frame.lineno}): {frame.line}"
    return ""


def main() -> None:
    if sys.argv[1:2] != ["export"]:
        os.execv(Path(__file__).with_name("rushlight"), ["rushlight", *sys.argv[1:]])
    options = parse_export(sys.argv[2:])
    try:
        from ._export import export

        export(options)
    except ImportError as error:
        sys.exit(f"rushlight: {error}. Exporting runs the model in PyTorch, so install what it needs")
    except (Error, OSError) as error:
        sys.exit(f"rushlight: {error}")
    except Exception as error:
        message = str(error).partition("\nException raised from ")[0]  # PyTorch may append its C++ stack.
        sys.exit(f"rushlight: {type(error).__name__}: {message}{origin_of(error)}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()

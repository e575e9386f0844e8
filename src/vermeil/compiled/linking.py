"""Makes Numba compile and load kernels sooner. This relies on its private API.

Numba optimises every function, and makes machine code and a Python wrapper for it, and then does
the first two again inside each caller. Here a function that a kernel calls is only translated to
LLVM's language, and is optimised once, as part of that kernel.

This module is used only on the versions of Numba that `compiled.TESTED_VERSIONS` lists. On any
other, kernels work just the same, but take longer to compile and to load.
"""

import gc
from contextlib import suppress
from functools import cache, cached_property
from types import CodeType
from typing import Any

import llvmlite.binding as llvm
from numba import types
from numba.core import codegen, compiler
from numba.core.registry import CPUDispatcher
from numba.core.runtime import _nrt_python
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes

_WRAPPER, _ENVIRONMENT = "_ZN7cpython", "_ZN08NumbaEnv"  # These begin the names of such symbols.


class _Library(codegen.JITCodeLibrary):
    """One function's code. It becomes machine code only if it has a wrapper for Python to call."""

    wrapper: str | None = None

    def _optimize_functions(self, module: Any) -> None:
        """Only turn variables into registers, since the kernel is optimised as a whole."""
        module.data_layout = self._codegen._data_layout
        for function in (own for own in module.functions if not own.is_declaration):
            if function.name.startswith(_WRAPPER):
                self.wrapper = function.name
            passes = llvm.create_new_function_pass_manager()
            passes.add_sroa_pass()
            passes.add_simplify_cfg_pass()
            passes.add_refprune_pass()
            passes.run(function, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        if self.wrapper:
            # Unrolling takes a quarter of the time, and the hot loops are short or use SIMD already.
            tuning = llvm.create_pipeline_tuning_options(speed_level=3)
            tuning.loop_unrolling = tuning.loop_interleaving = False
            builder = llvm.create_pass_builder(self._codegen._tm, tuning)
            passes = builder.getModulePassManager()
            passes.add_refprune_pass()
            passes.run(self._final_module, builder)

    def _finalize_final_module(self) -> None:
        if self.wrapper:
            super()._finalize_final_module()
            return
        # Numba stores a pointer in the function's environment variable, so that must exist.
        names = (own.name for own in self._final_module.global_variables)
        defined = self._codegen._engine.is_symbol_defined
        missing = [name for name in names if name.startswith(_ENVIRONMENT) and not defined(name)]
        source = "\n".join(f'@"{name}" = common global ptr null' for name in missing)
        self._codegen._add_module(llvm.parse_assembly(source))
        self._finalized = True

    def serialize_using_object_code(self) -> tuple[str, str, tuple[bytes, bytes]]:
        """Cache only the wrapper's name with the machine code, since nothing links to a kernel."""
        names = llvm.parse_assembly(f'define void @"{self.wrapper}"() {{ ret void }}')
        return self.name, "object", (self._get_compiled_object(), names.as_bitcode())


class _Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        # These passes take time even where there is no array expression or closure to rewrite.
        has_closure = any(isinstance(own, CodeType) for own in self.state.func_id.code.co_consts)
        unneeded = {NopythonRewrites} if has_closure else {NopythonRewrites, InlineClosureLikes}
        pipeline.passes = [own for own in pipeline.passes if own[0] not in unneeded]
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        # Numba's own helpers, such as `np.zeros`, get the same library. Its lock is held here.
        generator, collecting = self.state.targetctx.codegen(), gc.isenabled()
        before, generator._library_class = generator._library_class, _Library
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            generator._library_class = before
            if collecting:
                gc.enable()


@cache
def _register_runtime() -> None:
    """Let cached code find Numba's C runtime. It holds the rest, which Numba would compile first."""
    for name, address in _nrt_python.c_helpers.items():
        llvm.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


class Helper(CPUDispatcher):
    """A function that only kernels call."""

    def __init__(self, function: Any, **options: Any):
        options |= {"nopython": True, "no_cpython_wrapper": True}
        super().__init__(function, targetoptions=options, pipeline_class=_Compiler)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Otherwise each constant that is passed would compile the function again.
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


class Kernel(CPUDispatcher):
    """A function that Python calls. Other kernels call a `Helper` with the same source."""

    def __init__(self, function: Any, **options: Any):
        options |= {"nopython": True}
        super().__init__(function, targetoptions=options, pipeline_class=_Compiler)

    @cached_property
    def _helper(self) -> Helper:
        return Helper(self.py_func, **self.targetoptions)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._helper)

    def enable_caching(self) -> None:
        """Load cached code without Numba's compiler, whose import adds a third to start-up."""
        super().enable_caching()
        disk_cache = self._cache
        save = disk_cache.save_overload

        def load_overload(signature: Any, target_context: Any) -> Any:
            _register_runtime()
            with suppress(OSError):
                return disk_cache._load_overload(signature, target_context)

        def save_overload(signature: Any, compiled: Any) -> None:
            # On a full disk the kernel still works, and the next run compiles it again.
            with suppress(OSError):
                save(signature, compiled)

        # The last item lists the helpers' environments. Nothing reads them, and each imports a module.
        disk_cache._impl.reduce = lambda compiled: (*compiled._reduce()[:-1], ())
        disk_cache.load_overload, disk_cache.save_overload = load_overload, save_overload

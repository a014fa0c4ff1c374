"""numba optimises and assembles each function on its own, which for one that is only ever inlined is work in vain."""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        """The kernel's optimisation covers it."""

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # which keeps a copy, for the kernels
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # so that it gets no machine code
        super()._finalize_final_module()


class InlineCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)

"""Between MLIR's forms, through jaxlib."""

import re

_PORTABLE_ARTIFACT = re.compile(rb"ML\xefR.StableHLO_v", re.DOTALL)


def generic_form(module: str | bytes) -> str:
    """A StableHLO module in the generic text form that the compiler reads. It needs JAX.

    `module` is text in any form, bytecode, or a portable artifact such as `jax.export.Exported.mlir_module_serialized`.
    """
    from jax.extend import mlir
    from jax.extend.mlir.dialects import stablehlo
    from jax.interpreters.mlir import make_ir_context

    if isinstance(module, str) or not _PORTABLE_ARTIFACT.match(module):
        # This also spells out CHLO's special functions, as XLA computes them.
        module = mlir.serialize_portable_artifact(module, stablehlo.get_current_version(), True)
    with make_ir_context():
        parsed = mlir.deserialize_portable_artifact(module)
        return str(parsed.operation.get_asm(print_generic_op_form=True, enable_debug_info=True))

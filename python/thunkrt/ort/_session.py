"""`InferenceSession`."""

import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from thunkrt.ort import _errors, _types
from thunkrt.ort._binding import IOBinding
from thunkrt.ort._environment import CPU_PROVIDER, check_providers
from thunkrt.ort._metadata import ModelMetadata, NodeArg
from thunkrt.ort._model import Model
from thunkrt.ort._options import RunOptions, SessionOptions
from thunkrt.ort._profile import Profile
from thunkrt.ort._source import Source
from thunkrt.ort._values import OrtValue


class InferenceSession:
    """An ONNX model from a path, bytes or a `ModelProto`, compiled or found in the cache. Threads may share it."""

    def __init__(
        self,
        path_or_bytes: Any,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[dict[Any, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        """Further keywords, such as `disabled_optimizers`, only tune ONNX Runtime."""
        model: str | bytes
        if isinstance(path_or_bytes, str | os.PathLike):
            model = os.fsdecode(path_or_bytes)
        elif isinstance(path_or_bytes, bytes | bytearray | memoryview):
            model = bytes(path_or_bytes)
        elif hasattr(path_or_bytes, "SerializeToString"):
            model = path_or_bytes.SerializeToString()
        else:
            raise TypeError(f"Unable to load from type '{type(path_or_bytes)}'")
        given = SessionOptions() if sess_options is None else sess_options
        if not isinstance(given, SessionOptions):
            raise TypeError(f"sess_options must be thunkrt.ort's SessionOptions, not {type(given)}")
        check_providers(providers, provider_options)

        def check_cancellation() -> None:
            if given._is_cancelled:
                raise _errors.ModelLoadCanceled.saying("Graph loading canceled due to user request.")

        check_cancellation()
        options = given._snapshot()
        self._profile = Profile(options.profile_file_prefix) if options.enable_profiling else None
        folder = options._entries.get("session.model_external_initializers_file_folder_path", os.curdir)
        source = Source(model, folder, options._files)
        self._model = Model(source, options, check_cancellation)
        if options.optimized_model_filepath:
            try:
                source.save(options.optimized_model_filepath)
            except OSError as error:
                raise _errors.Fail.saying(error) from None
        if self._profile:
            self._profile.add("session_initialization", self._profile.start_ns)

        # Libraries read these, though they are private.
        self._model_path = model if isinstance(model, str) else None
        self._model_bytes = model if isinstance(model, bytes) else None
        self._sess_options = options
        self._providers = [CPU_PROVIDER]
        self._provider_options: dict[str, dict[str, str]] = {CPU_PROVIDER: {}}
        self._inputs_meta = [one.describe() for one in self._model.required]
        self._outputs_meta = [*self._model.outputs]
        self._overridable_initializers = [one.describe() for one in self._model.optional]
        self._model_meta = ModelMetadata(source.description)
        self._profiling_start_time_ns = self._profile.start_ns if self._profile else 0

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        """The outputs of those names, or all of them. It releases the GIL, and Ctrl-C stops it."""
        stopper = None if run_options is None else run_options._stopper
        if (profile := self._profile) is None:
            return self._model.run(output_names, input_feed, stopper)
        start_ns = time.time_ns()
        outputs = self._model.run(output_names, input_feed, stopper)
        profile.add("model_run", start_ns)
        return outputs

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on another thread, which calls `callback(outputs, user_data, error)`. The error is "" on success."""
        feed = dict(input_feed)
        self._model.check_required(feed)

        def work() -> None:
            try:
                outputs, failure = InferenceSession.run(self, output_names, feed, run_options), ""
            except Exception as error:
                outputs, failure = [], str(error)
            callback(outputs, user_data, failure)

        threading.Thread(target=work).start()

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        # A subclass may have given `run` other arguments.
        outputs = InferenceSession.run(self, output_names, input_dict_ort_values, run_options)
        types = {output.name: output.type for output in self._model.outputs}
        spellings = [types[name] for name in output_names or [output.name for output in self._model.outputs]]
        return [
            OrtValue(output, spelling or _types.spell(output.dtype))
            for output, spelling in zip(outputs, spellings, strict=True)
        ]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if iobinding._session is not self:
            raise ValueError("IOBinding must be used with the session that created it.")
        if not iobinding._targets:
            raise RuntimeError("Error in execution: At least one output should be requested.")
        try:
            iobinding._deliver(self.run_with_ort_values([*iobinding._targets], iobinding._inputs, run_options))
        except (ValueError, _errors.Fail, _errors.InvalidArgument, _errors.NotImplemented) as error:
            raise RuntimeError(f"Error in execution: {error}") from None

    def create_ortvalue_from_shape_and_type(
        self, shape: Sequence[int], element_type: Any, device_type: str, device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        return OrtValue.ortvalue_from_shape_and_type(shape, element_type, device_type)

    def get_inputs(self) -> list[NodeArg]:
        return self._inputs_meta

    def get_outputs(self) -> list[NodeArg]:
        return self._outputs_meta

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._overridable_initializers

    def get_modelmeta(self) -> ModelMetadata:
        return self._model_meta

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return self._providers

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._provider_options

    def set_providers(
        self, providers: Sequence[Any] | None = None, provider_options: Sequence[dict[Any, Any]] | None = None
    ) -> None:
        check_providers(providers, provider_options)

    def disable_fallback(self) -> None:
        """There is only the CPU, so nothing ever falls back."""

    enable_fallback = disable_fallback

    def get_profiling_start_time_ns(self) -> int:
        return self._profiling_start_time_ns

    def end_profiling(self) -> str:
        """Writes the profile and gives its path, or "" if there is none."""
        profile, self._profile = self._profile, None
        return profile.write() if profile else ""

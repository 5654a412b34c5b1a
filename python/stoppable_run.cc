#include "python/stoppable_run.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <csignal>
#include <vector>

namespace thunkrt::python {
namespace {

namespace nb = nanobind;
using SignalHandler = void (*)(int);

std::vector<const StoppableRun*> runs;
pthread_t main_thread;

// The main thread's. It is never destroyed, since a signal comes at any time.
thunkrt_canceller* interruption = nullptr;
bool interruption_is_taken = false;
std::atomic<SignalHandler> pythons_handler = nullptr;

void OnInterrupt(int signal) {
  pythons_handler.load()(signal);
  thunkrt_canceller_cancel(interruption);
}

// Another library's handler may pass signals on to ours, and would then be
// given them back for ever.
bool IsPythons(SignalHandler handler) {
  static SignalHandler last_foreign = SIG_DFL;
  if (handler == pythons_handler) return true;
  if (handler == last_foreign) return false;
  Dl_info its, pythons;
  if (dladdr(reinterpret_cast<void*>(handler), &its) != 0 &&
      dladdr(PyExc_KeyboardInterrupt, &pythons) != 0 &&
      its.dli_fbase == pythons.dli_fbase) {
    return true;
  }
  last_foreign = handler;
  return false;
}

bool SigintRaisesKeyboardInterrupt() {
  // The module `signal` wraps these in code that is slower than a small run.
  static const nb::handle module = nb::module_::import_("_signal").release();
  return module.attr("getsignal")(SIGINT).is(
      module.attr("default_int_handler"));
}

// Puts OnInterrupt before Python's handler, if that suits. Each run has to
// look, since every call of signal.signal removes it.
bool WatchForInterrupt() {
  struct sigaction action = {};
  sigaction(SIGINT, nullptr, &action);
  if (action.sa_handler == OnInterrupt) return true;
  if (action.sa_handler == SIG_DFL || !IsPythons(action.sa_handler) ||
      !SigintRaisesKeyboardInterrupt()) {
    return false;
  }
  pythons_handler = action.sa_handler;
  action.sa_handler = OnInterrupt;
  return sigaction(SIGINT, &action, nullptr) == 0;
}

}  // namespace

void Stopper::Set(bool is_set) {
  is_set_ = is_set;
  for (const StoppableRun* run : runs) {
    if (is_set && run->stopper() == this)
      thunkrt_canceller_cancel(run->canceller());
  }
}

void StoppableRun::Initialize() {
  Check(thunkrt_canceller_create(&interruption));
  main_thread = nb::cast<pthread_t>(
      CallPython("threading", "main_thread", nb::tuple()).attr("ident"));
  pthread_atfork(nullptr, nullptr, [] {
    main_thread = pthread_self();
    interruption_is_taken = false;
    runs.clear();
  });
  // Those that are left are daemon threads'.
  Py_AtExit([] {
    for (const StoppableRun* run : runs)
      thunkrt_canceller_cancel(run->canceller());
  });
}

StoppableRun::StoppableRun(const Stopper* stopper) : stopper_(stopper) {
  // A log's function may start a run inside another.
  if (pthread_equal(pthread_self(), main_thread) && !interruption_is_taken &&
      WatchForInterrupt()) {
    canceller_ = interruption;
    thunkrt_canceller_reset(canceller_);
    CheckSignals();  // One may have come just before the reset.
  } else {
    Check(thunkrt_canceller_create(&canceller_));
    own_.reset(canceller_);
  }
  if (stopper != nullptr && stopper->is_set())
    thunkrt_canceller_cancel(canceller_);
  runs.push_back(this);
  interruption_is_taken |= own_ == nullptr;
}

StoppableRun::~StoppableRun() {
  std::erase(runs, this);
  if (own_ == nullptr) interruption_is_taken = false;
}

}  // namespace thunkrt::python

// Follows a candidate's source, and calls its `solve`, whatever types that takes.

struct LanewiseArray {
  void* address;
  template <class T> operator T*() const { return static_cast<T*>(address); }
};

// Returns the name of the error that a launch left, if one did.
extern "C" const char* lanewise_solve(const LanewiseArray* arrays, const double* numbers) {
  solve(LANEWISE_ARGUMENTS);
  auto error = LANEWISE_API(GetLastError)();
  return error ? LANEWISE_API(GetErrorName)(error) : nullptr;
}

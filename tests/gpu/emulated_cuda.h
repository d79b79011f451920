// Enough of CUDA and of CuPy's headers to run translated kernels on the CPU, with bounds checks.
#undef _FORTIFY_SOURCE  // It forbids jumps between stacks.
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <functional>
#include <tuple>

#define __global__ static
#define __device__ static
#define CUDART_INF INFINITY
#define CUDART_INF_F INFINITY
#define CUDART_NAN NAN
#define CUDART_NAN_F NAN
namespace STD = std;
using std::abs, std::cos, std::exp, std::floor, std::isnan, std::pow, std::sin, std::sqrt;
static long long _floor_divide(long long a, long long b) { return b ? a / b - (a % b && (a < 0) != (b < 0)) : 0; }

struct { unsigned x, y; } static threadIdx, blockIdx, gridDim;
enum { OUT_OF_BOUNDS = 1, DIVERGED = 2 };
static int faults;

template <int> struct Dim {};

template <class T, int N, bool Contiguous, bool Small> struct CArray {
  char* data;
  ptrdiff_t extents[N], strides[N];

  const ptrdiff_t* shape() { return extents; }
  auto get_shape() { return sides(std::make_index_sequence<N>()); }
  ptrdiff_t size() {
    ptrdiff_t product = 1;
    for (auto side : extents) product *= side;
    return product;
  }
  T& operator[](ptrdiff_t index) { return *(T*)at(index); }
  template <class Tuple> T& _indexing(Tuple indices) { return *(T*)at_tuple(indices); }
  auto _slicing(ptrdiff_t index) { return part<1>(at(index)); }
  template <class Tuple, int K> auto _slicing(Tuple indices, Dim<K>) { return part<K>(at_tuple(indices)); }

  template <class... Index> char* at(Index... indices) {
    char* place = data;
    int axis = 0;
    for (ptrdiff_t index : {(ptrdiff_t)indices...}) {
      if (index < 0 || index >= extents[axis]) return faults |= OUT_OF_BOUNDS, data;
      place += index * strides[axis++];
    }
    return place;
  }
  template <class Tuple> char* at_tuple(Tuple indices) {
    return std::apply([this](auto... each) { return at(each...); }, indices);
  }
  template <int K> auto part(char* first) {
    CArray<T, N - K, Contiguous, Small> view{first};
    std::copy(extents + K, extents + N, view.extents);
    std::copy(strides + K, strides + N, view.strides);
    return view;
  }
  template <size_t... K> auto sides(std::index_sequence<K...>) {
    if constexpr (N == 2) return std::make_pair(extents[0], extents[1]);
    else return std::make_tuple(extents[K]...);
  }
};

// Each lane is a coroutine that runs up to the next shuffle. That is as far apart as CUDA lets
// lanes drift, so a lane that relies on another's writes in between gets the wrong answer.
static jmp_buf scheduler, lanes[32];
static bool finished[32];
static long long offered[2][32];
static int shuffles[32];
static std::function<void()> body;

// Not `swapcontext`, which makes a system call each time.
static void pass(jmp_buf from, jmp_buf to) {
  if (!_setjmp(from)) _longjmp(to, 1);
}

template <class T> T __shfl_xor_sync(unsigned, T value, int partner, int) {
  int lane = threadIdx.x, turn = shuffles[lane]++ % 2;
  std::memcpy(&offered[turn][lane], &value, sizeof(T));
  pass(lanes[lane], scheduler);
  std::memcpy(&value, &offered[turn][lane ^ partner], sizeof(T));
  return value;
}

static void serve_lane() {
  while (true) pass(lanes[threadIdx.x], scheduler), body(), finished[threadIdx.x] = true;
}

static void start_lanes() {
  static char stacks[32][1 << 17];
  for (threadIdx.x = 0; threadIdx.x < 32; threadIdx.x++) {
    ucontext_t lane;
    getcontext(&lane);
    lane.uc_stack = {stacks[threadIdx.x], 0, sizeof stacks[0]};
    makecontext(&lane, serve_lane, 0);
    if (!_setjmp(scheduler)) setcontext(&lane);
  }
}

static void run_warp_in_step() {
  std::fill_n(finished, 32, false), std::fill_n(shuffles, 32, 0);
  for (int done = 0; done == 0;) {
    for (threadIdx.x = 0; threadIdx.x < 32; threadIdx.x++) {
      pass(scheduler, lanes[threadIdx.x]);
      done += finished[threadIdx.x];
    }
    if (done % 32) faults |= DIVERGED;
  }
}

template <class... Argument, size_t... K>
static void set_body(void (*kernel)(Argument...), void** values, std::index_sequence<K...>) {
  body = [=] { kernel(*(Argument*)values[K]...); };
}

// Blocks go in falling order, so that a kernel that relies on the CPU's order fails.
template <class... Argument>
static int run_grid(void (*kernel)(Argument...), int blocks, int warps, bool shuffle, void** values) {
  set_body(kernel, values, std::index_sequence_for<Argument...>());
  faults = 0, gridDim.x = blocks;
  if (shuffle) start_lanes();
  for (blockIdx.x = blocks; blockIdx.x--;)
    for (threadIdx.y = 0; threadIdx.y < warps; threadIdx.y++)
      if (shuffle) run_warp_in_step();
      else for (threadIdx.x = 32; threadIdx.x--;) body();
  return faults;
}

// Enough of CUDA to run kernels/ on the host. Each thread of a block is a fibre, and they take turns at
// barriers and shuffles. This checks results and, under AddressSanitizer, addresses; it cannot find races.
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

#define __CUDA_ARCH__ 900
#define __device__
#define __global__
#define __noinline__
#define __launch_bounds__(threads)
#define __shared__ static
using std::abs, std::max, std::min;

static struct { unsigned x; } threadIdx, blockIdx, blockDim;

template <class To, class From> To bits_as(From value) { To out; memcpy(&out, &value, sizeof out); return out; }
inline int __float_as_int(float value) { return bits_as<int>(value); }
inline float __int_as_float(int value) { return bits_as<float>(value); }
inline long long __double_as_longlong(double value) { return bits_as<long long>(value); }
inline long long __float2ll_rn(float value) { return llrintf(value); }
inline long long __double2ll_rn(double value) { return llrint(value); }
inline unsigned __funnelshift_l(unsigned low, unsigned high, int by) { return high << by | low >> (32 - by); }
inline int __ffs(unsigned value) { return __builtin_ffs(value); }
inline unsigned __activemask() { return 0xffffffffu; }
// Threads that need no barrier run one after another here, so the others' values are made up.
inline int __reduce_min_sync(unsigned, int value) { return value - int(threadIdx.x % 3) * 2; }
inline void atomicAdd(unsigned long long* total, unsigned long long term) { *total += term; }

namespace shim {
struct Fibre { ucontext_t context; std::vector<char> stack = std::vector<char>(1 << 17); bool done; };
static std::vector<Fibre> fibres(256);
static ucontext_t scheduler;
static std::function<void()> body;

inline void run_block(bool together) {
    if (!together) {
        for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x) body();
        return;
    }
    for (unsigned k = 0; k < blockDim.x; ++k) {
        Fibre& fibre = fibres[k];
        getcontext(&fibre.context);
        fibre.context.uc_stack = {fibre.stack.data(), 0, fibre.stack.size()};
        fibre.context.uc_link = &scheduler;
        fibre.done = false;
        makecontext(&fibre.context, [] { body(); fibres[threadIdx.x].done = true; }, 0);
    }
    for (unsigned done = 0; done < blockDim.x;) {
        for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x) {
            swapcontext(&scheduler, &fibres[threadIdx.x].context);
            done += fibres[threadIdx.x].done;
        }
        if (done % blockDim.x) abort();  // some threads left while others wait at a barrier
    }
}

// 'p' for a pointer, else 'f' or 'i'; then the size of the number, or of what is pointed to.
template <class T> int describe() {
    if constexpr (std::is_pointer_v<T>) return 'p' << 8 | alignof(std::remove_pointer_t<T>);
    else return (std::is_floating_point_v<T> ? 'f' : 'i') << 8 | sizeof(T);
}

// Gives 0, or the number of the first argument that is not what the kernel takes, counted from 1.
template <class... T, size_t... K>
int launch(void (*kernel)(T...), std::index_sequence<K...>, int blocks, int threads, bool together, int count,
           const int* kinds, void** values) {
    const int wanted[] = {describe<T>()...};
    if (count != sizeof...(T)) return count + 1;
    for (int k = 0; k < count; ++k) if (kinds[k] != wanted[k]) return k + 1;
    body = [=] { kernel(*static_cast<T*>(values[K])...); };
    blockDim.x = threads;
    for (blockIdx.x = 0; blockIdx.x < unsigned(blocks); ++blockIdx.x) run_block(together);
    return 0;
}
template <class... T, class... Rest> int launch_kernel(void (*kernel)(T...), Rest... rest) {
    return launch(kernel, std::index_sequence_for<T...>(), rest...);
}
}  // namespace shim

inline void __syncthreads() { swapcontext(&shim::fibres[threadIdx.x].context, &shim::scheduler); }

template <class T> T __shfl_up_sync(unsigned, T value, unsigned by) {
    static T offered[256];
    offered[threadIdx.x] = value;
    __syncthreads();
    T taken = threadIdx.x % 32 >= by ? offered[threadIdx.x - by] : value;
    __syncthreads();
    return taken;
}

#define EXPORT(kernel)                                                                                          \
    extern "C" int launch_##kernel(int blocks, int threads, bool together, int count, int* kinds, void** values) { \
        return shim::launch_kernel(kernel, blocks, threads, together, count, kinds, values);                    \
    }

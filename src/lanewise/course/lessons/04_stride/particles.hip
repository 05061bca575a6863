// Works out each particle's weight, from three layouts of the same data.
#include "../arrays.h"

struct Small {
  float mass, charge;
};

struct Particle {
  float x, y, z, vx, vy, vz, mass, charge;
};

struct Particles {
  float *x, *y, *z, *vx, *vy, *vz, *mass, *charge;
};

__global__ void struct_of_arrays(float* weight, Particles particles) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  weight[i] = 9.81f * particles.mass[i];
}

__global__ void array_of_pairs(float* weight, const Small* particles) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  weight[i] = 9.81f * particles[i].mass;
}

__global__ void array_of_structs(float* weight, const Particle* particles) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  weight[i] = 9.81f * particles[i].mass;
}

template <typename Struct>
std::vector<Struct> with_masses(int n) {
  std::vector<Struct> particles(n);
  for (int i = 0; i < n; ++i) particles[i].mass = i;
  return particles;
}

int main() {
  const int n = 1 << 19;
  DeviceArray<float> mass(counting(n)), first(n), second(n), third(n);
  DeviceArray<Small> pairs(with_masses<Small>(n));
  DeviceArray<Particle> structs(with_masses<Particle>(n));
  Particles arrays = {};
  arrays.mass = mass.data;  // the kernel reads no other field

  struct_of_arrays<<<n / 256, 256>>>(first.data, arrays);
  array_of_pairs<<<n / 256, 256>>>(second.data, pairs.data);
  array_of_structs<<<n / 256, 256>>>(third.data, structs.data);
  return verdict(first.read() == second.read() && first.read() == third.read());
}

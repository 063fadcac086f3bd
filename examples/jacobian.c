/* The Jacobian of polar coordinates, from C: cc jacobian.c $(pkg-config --cflags --libs jacana-c) */
#include <dlpack/dlpack.h>
#include <jacana/jacana.h>
#include <stdio.h>

static DLManagedTensor doubles(double* data, int ndim, int64_t* shape) {
  return (DLManagedTensor){
      .dl_tensor = {
          .data = data, .device = {kDLCPU, 0}, .ndim = ndim, .dtype = {kDLFloat, 64, 1}, .shape = shape}};
}

/* All that it makes is freed when it returns. */
static jacana_value* cartesian(void* context, size_t count, jacana_value* const* arguments) {
  (void)context;
  (void)count;
  jacana_value* angle = jacana_item(arguments[0], 1);
  jacana_value* parts = jacana_list(JACANA_VALUES(JACANA_CALL("cos", angle), JACANA_CALL("sin", angle)));
  return JACANA_CALL("multiply", jacana_item(arguments[0], 0), JACANA_CALL("stack", parts));
}

int main(void) {
  double polar[2] = {2.0, 0.5};
  double slopes[2][2];
  int64_t shape[] = {2, 2};
  DLManagedTensor input = doubles(polar, 1, shape);
  DLManagedTensor output = doubles(slopes[0], 2, shape);

  jacana_open_scope();
  jacana_value* jacobian = JACANA_CALL("jacobian", jacana_function(cartesian, NULL));
  jacana_compiled* compiled = jacana_compile(jacobian, JACANA_VALUES(jacana_from_dlpack(&input)));
  jacana_close_scope(NULL);

  const int status = jacana_run(compiled, 1, (DLManagedTensor*[]){&input}, 1, (DLManagedTensor*[]){&output});
  jacana_free_compiled(compiled);
  if (status != 0) {
    fprintf(stderr, "%s\n", jacana_error());
    return 1;
  }
  printf("%.6f %.6f\n%.6f %.6f\n", slopes[0][0], slopes[0][1], slopes[1][0], slopes[1][1]);
  return 0;
}

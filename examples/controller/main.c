/* Simulates a pendulum under the controller that controller.py exports. It links nothing of Jacana. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "controller.h"

enum { horizon = 40, steps = 200 };

static double workspace[CONTROLLER_WORKSPACE_BYTES / sizeof(double) + 1];

int main(void) {
  double state[2] = {3.0, 0.0};
  double plan[horizon] = {0};
  for (int step = 0; step < steps; ++step) {
    double torque;
    double next_plan[horizon];
    if (controller(state, plan, &torque, next_plan, workspace) != 0) return 1;
    memcpy(plan, next_plan, sizeof plan);
    state[1] += 0.05 * (9.81 * sin(state[0]) + torque);
    state[0] += 0.05 * state[1];
  }
  printf("After 10 s the pendulum is %.3f rad from upright, at %.3f rad/s.\n",
         fabs(atan2(sin(state[0]), cos(state[0]))), fabs(state[1]));
  return 0;
}

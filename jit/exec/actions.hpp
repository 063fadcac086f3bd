#pragma once

#include "jit/exec/program.hpp"

namespace jacana::exec {

Action make_action(const passes::Launch& launch, Target target);
Action make_action(const passes::Band& band, Target target);
Action make_action(const passes::ProductStep& step, Target target);
Action make_action(const passes::ProcedureStep& step, Target target);

}  // namespace jacana::exec

#pragma once

#include "jacana/creation.hpp"
#include "jacana/derivatives.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/indexing.hpp"
#include "jacana/inspect.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/products.hpp"
#include "jacana/reduction.hpp"
#include "jacana/tape.hpp"
#include "jacana/tensor.hpp"
#include "jacana/transforms.hpp"
#include "jacana/variable.hpp"

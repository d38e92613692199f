#pragma once

#include "Onnx/Call.h"

#include <functional>

namespace ingot::onnx {

/// By ONNX's name. An operator of another domain is "domain.Name".
using OperatorTable = std::map<std::string, std::function<Outputs(Call &)>>;

const OperatorTable &operatorTable();
/// The key of a node's operator in the table.
std::string qualifiedName(const NodeDef &node);

// One for each file in Operators/.
void addActivations(OperatorTable &table);
void addArithmetic(OperatorTable &table);
void addAttention(OperatorTable &table);
void addControlFlow(OperatorTable &table);
void addConvolutions(OperatorTable &table);
void addEinsum(OperatorTable &table);
void addGenerators(OperatorTable &table);
void addIndexing(OperatorTable &table);
void addLosses(OperatorTable &table);
void addNormalizations(OperatorTable &table);
void addPools(OperatorTable &table);
void addQuantized(OperatorTable &table);
void addRecurrent(OperatorTable &table);
void addReductions(OperatorTable &table);
void addResize(OperatorTable &table);
void addSampling(OperatorTable &table);
void addShapes(OperatorTable &table);
void addSignals(OperatorTable &table);

} // namespace ingot::onnx

#include "IR/Lexer.h"
#include "IR/Text.h"
#include "IR/Verifier.h"
#include "Tensor/Elements.h"

#include <algorithm>
#include <map>

namespace ingot {
namespace {

template <typename... Args>
[[noreturn]] void reject(fmt::format_string<Args...> problem, Args &&...args) {
  fail(ErrorCode::InvalidFile, problem, std::forward<Args>(args)...);
}

class Parser {
public:
  Parser(std::string_view text, OpFactory makeOp) : lexer_(text), makeOp_(makeOp) {}

  int64_t line() const { return lexer_.line(); }

  Module module() {
    if (!lexer_.acceptWord("ingot"))
      reject("this is not a saved Ingot graph, which starts with \"ingot {}\"", textFormVersion);
    if (auto version = lexer_.number<int64_t>(); version != textFormVersion)
      reject("the format has version {}, and this Ingot reads version {}", version,
             textFormVersion);
    Module module;
    while (!lexer_.atEnd()) {
      if (lexer_.acceptWord("data"))
        sharedData();
      else if (lexer_.acceptWord("function"))
        functionBody(module.addFunction(lexer_.name()));
      else
        reject("expected \"function\" or \"data\"");
    }
    return module;
  }

private:
  /// What follows a %: a value's name, or a number that only this text uses.
  struct Label {
    std::string text;
    bool isName;
    auto operator<=>(const Label &) const = default;
  };

  void sharedData() {
    lexer_.expect('$');
    std::string name = lexer_.name();
    lexer_.expect(':');
    if (!data_.emplace(name, elements(type())).second)
      reject("${} is defined twice", name);
  }

  void functionBody(Function &function) {
    values_.clear();
    lexer_.expect('{');
    while (!lexer_.accept('}')) {
      if (lexer_.acceptWord("output")) {
        std::string name = lexer_.name();
        lexer_.expect('=');
        function.graph().addOutput(name, use());
      } else {
        node(function.graph());
      }
    }
    verify(function);
  }

  void node(Graph &graph) {
    std::vector<Label> labels;
    lexer_.list('=', [&] { labels.push_back(label()); });
    if (labels.empty())
      reject("a node needs a result before its '='");
    std::string_view kind = lexer_.word("an operator");
    const Node &node = kind == "Input" ? graph.addInput(labels[0].text, typeAfterColon()).node()
                       : kind == "Constant"
                           ? graph.apply(Constant(elements(typeAfterColon()))).node()
                           : operation(graph, kind);
    if (labels.size() != node.results.size())
      reject("{} has {} results, not {}", kind, node.results.size(), labels.size());
    for (Value result : node.allResults()) {
      const Label &label = labels[result.result()];
      if (!values_.emplace(label, result).second)
        reject("%{} is defined twice", label.text);
      if (label.isName && result.name().empty())
        graph.setName(result, label.text);
    }
    graph.setLayer(node, lexer_.accept('@') ? lexer_.name() : node.result().name());
  }

  const Node &operation(Graph &graph, std::string_view kind) {
    std::shared_ptr<Op> op = makeOp_(kind);
    if (!op)
      fail(ErrorCode::Unsupported, "there is no operator {}", quote(kind));
    Values operands;
    if (lexer_.accept('('))
      lexer_.list(')', [&] { operands.push_back(use()); });
    if (lexer_.accept('{'))
      lexer_.list('}', [&] { attribute(*op); });
    const Node &node = graph.append(op, operands);
    if (lexer_.accept(':')) {
      Types stated = {type()};
      while (lexer_.accept(','))
        stated.push_back(type());
      if (Types inferred = typesOf(node.allResults()); stated != inferred)
        reject("{} gives {}, not {}", kind, fmt::join(inferred, ", "), fmt::join(stated, ", "));
    }
    return node;
  }

  void attribute(Op &op) {
    std::string_view name = lexer_.word("an attribute");
    Attributes attributes = op.attributes();
    auto found = std::ranges::find(attributes, name, &Attribute::name);
    if (found == attributes.end())
      reject("{} has no attribute {}", op.kind(), quote(name));
    lexer_.expect('=');
    std::visit([&](auto *field) { read(*field); }, found->field);
  }

  void read(int64_t &number) { number = lexer_.number<int64_t>(); }
  void read(double &number) { number = lexer_.number<double>(); }

  void read(bool &flag) {
    flag = lexer_.acceptWord("true");
    if (!flag && !lexer_.acceptWord("false"))
      reject("expected true or false");
  }

  void read(Shape &shape) {
    shape.clear();
    lexer_.expect('[');
    lexer_.list(']', [&] { read(shape.emplace_back()); });
  }

  void read(ElemKind &kind) {
    std::string_view name = lexer_.word("an element kind");
    auto known = parseElemKind(name);
    if (!known)
      reject("there is no element kind {}", quote(name));
    kind = *known;
  }

  Type type() {
    ElemKind kind{};
    Shape shape;
    read(kind);
    read(shape);
    return {kind, shape};
  }

  Type typeAfterColon() {
    lexer_.expect(':');
    return type();
  }

  Label label() {
    lexer_.expect('%');
    bool isQuoted = lexer_.peek('"');
    std::string text = lexer_.name();
    return {text, isQuoted || isPlainWord(text)};
  }

  Value use() {
    Label used = label();
    auto found = values_.find(used);
    if (found == values_.end())
      reject("the value {} is not defined before its use", quote(used.text));
    return found->second;
  }

  Tensor elements(const Type &type) {
    lexer_.expect('=');
    if (lexer_.accept('$'))
      return sharedElements(type);
    if (lexer_.acceptWord("hex"))
      return hexElements(type);
    if (lexer_.acceptWord("omitted"))
      reject("this graph was printed for reading, without its large constants");
    if (arithmeticKind(type.kind()) == ElemKind::F32)
      return numberElements<float, double>(type);
    return visitWideKind(type.kind(),
                         [&]<typename Wide>(Wide) { return numberElements<Wide, Wide>(type); });
  }

  Tensor sharedElements(const Type &type) {
    std::string name = lexer_.name();
    auto found = data_.find(name);
    if (found == data_.end() || found->second.type() != type)
      reject("no data ${} of type {} is defined before its use", name, type);
    return found->second;
  }

  Tensor hexElements(const Type &type) {
    std::string_view digits = lexer_.word("hexadecimal digits");
    if (std::ssize(digits) != 2 * type.bytes())
      reject("{} needs {} hexadecimal digits, not {}", type, 2 * type.bytes(), digits.size());
    Tensor tensor(type);
    for (int64_t index = 0; index < type.bytes(); ++index) {
      const char *pair = &digits[2 * index];
      uint8_t byte = 0;
      if (std::from_chars(pair, pair + 2, byte, 16).ptr != pair + 2 ||
          (type.kind() == ElemKind::Bool && byte > 1))
        reject("{} is not a byte of {}", quote({pair, 2}), type);
      tensor.data()[index] = std::byte{byte};
    }
    return tensor;
  }

  template <typename Written, typename Wide>
  Tensor numberElements(const Type &type) {
    std::vector<Wide> numbers;
    lexer_.expect('[');
    lexer_.list(']', [&] { numbers.push_back(lexer_.number<Written>()); });
    if (std::ssize(numbers) != type.size())
      reject("{} needs {} numbers, not {}", type, type.size(), numbers.size());
    Tensor tensor(type);
    if (numbers.empty())
      return tensor;
    writeElements<Wide>(tensor, 0, numbers);
    if (!isFloat(type.kind()) && readAll<Wide>(tensor) != numbers)
      reject("a number is outside the range of {}", type.kind());
    return tensor;
  }

  Lexer lexer_;
  OpFactory makeOp_;
  std::map<std::string, Tensor> data_;
  std::map<Label, Value> values_;
};

} // namespace

Module parseModule(std::string_view text, OpFactory makeOp) {
  constexpr std::string_view byteOrderMark = "\xef\xbb\xbf";
  Parser parser(text.substr(text.starts_with(byteOrderMark) ? byteOrderMark.size() : 0), makeOp);
  try {
    return parser.module();
  } catch (const Error &error) {
    fail(error.code(), "line {}: {}", parser.line(), error.what());
  }
}

} // namespace ingot

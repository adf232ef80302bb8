// Writing and reading the filters that are picked from values, such as: place=Rome, "Paris, France"

import { go, route } from "../state/route.js";

const quoted = (value) => (/[,"\n]|^[=<>~!]/.test(value) ? `"${value.replaceAll('"', '""')}"` : value);

export const picking = (field, values) => `${field}=${values.map((value) => quoted(String(value))).join(", ")}`;

export const isSame = (one, other) => String(one).localeCompare(String(other), "en", { sensitivity: "base" }) === 0;

// The filters that test this field with one of these operators, however they are spelled, each with its operand.
function testsOf(where, field, operators) {
  return where.flatMap((filter) =>
    [...filter.matchAll(/==|!=|!~|<=|>=|=|<|>|~/g)]
      .filter((match) => operators.includes(match[0]) && isSame(filter.slice(0, match.index).trim(), field))
      .map((match) => ({ filter, operand: filter.slice(match.index + match[0].length).trim() })),
  );
}

export const boundsOf = (where, field) => testsOf(where, field, ["<", "<=", ">", ">="]).map(({ filter }) => filter);

// The filter that picks from this field, if there is one, and its values.
export function picked(where, field) {
  const { filter, operand } = testsOf(where, field, ["=", "=="]).find((test) => test.operand) ?? {};
  const items = operand?.matchAll(/\s*"((?:[^"]|"")*)"|[^,]+/g) ?? [];
  return {
    filter,
    values: [...items].map(([plain, inQuotes]) => inQuotes?.replaceAll('""', '"') ?? plain.trim()).filter(Boolean),
  };
}

export function changeFilters({ add = [], remove = [] }) {
  const where = [...new Set([...route.get().where.filter((each) => !remove.includes(each)), ...add])];
  go({ where });
}

// A filter may be pasted from a command line.
export const unquoted = (typed) =>
  typed
    .trim()
    .replace(/^--where[= ]\s*/, "")
    .replace(/^'(.*)'$|^"([^"]*)"$/, "$1$2");

// Writing and reading the filters that are picked from values, such as: place=Rome, "Paris, France"

import { go, route } from "../state/route.js";

const quoted = (value) => (/[,"\n]|^[=<>~!]/.test(value) ? `"${value.replaceAll('"', '""')}"` : value);

export const picking = (field, values) => `${field}=${values.map((value) => quoted(String(value))).join(", ")}`;

// The filter that picks from this field, if there is one, and its values.
export function picked(where, field) {
  const filter = where.find((each) => each.toLowerCase().startsWith(`${field}=`) && each.length > field.length + 1);
  const items = filter?.slice(field.length + 1).matchAll(/\s*"((?:[^"]|"")*)"|[^,]+/g) ?? [];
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

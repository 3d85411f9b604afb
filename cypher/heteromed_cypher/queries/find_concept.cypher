// Look up a concept
// Concepts whose id, code or name is this text, then those whose name holds all its words, commonest first.
// :param {text: "chest pain", top: 20}
WITH toLower(trim($text)) AS text
WITH text, split(text, " ") AS words, replace(text, ".", "") AS undotted
MATCH (concept:Concept)
WITH concept, text, words, undotted, toLower(concept.name) AS name, toLower(concept.code) AS code
WITH concept, words, name,
  text IN [name, code] OR concept.id = trim($text) OR text = concept.kind + ":" + code
    OR (undotted = replace(code, ".", "") AND concept.system STARTS WITH "icd" AND NOT text CONTAINS ".")
    OR (code IN ["0" + text, "00" + text] AND concept.system = "icd9cm" AND text CONTAINS ".") AS exact
WHERE exact OR all(word IN words WHERE name CONTAINS word)
RETURN concept.id AS id, concept.kind AS kind, concept.code AS code, concept.name AS name, exact,
  COUNT { (concept)<--(:Stay) } AS stays
ORDER BY exact DESC, stays DESC, id LIMIT toInteger($top)

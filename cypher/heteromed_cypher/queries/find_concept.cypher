// Look up a concept
// Concepts whose id, code or name is this text; then those that hold all its words, commonest first; then what a
// full-text search finds, which forgives typing errors.
// :param {text: "chest pain", top: 20}
WITH toLower(trim($text)) AS text
CALL (text) {
  WITH split(text, " ") AS words, replace(text, ".", "") AS undotted
  MATCH (concept:Concept|Group)
  WITH concept, words, undotted, toLower(concept.name) AS name, toLower(concept.code) AS code
  WITH concept, words, name, code,
    text IN [name, code] OR concept.id = trim($text) OR text = concept.kind + ":" + code
      OR (undotted = replace(code, ".", "") AND coalesce(concept.system, "") STARTS WITH "icd" AND NOT text CONTAINS ".")
      OR (code IN ["0" + text, "00" + text] AND concept.system = "icd9cm" AND text CONTAINS ".") AS exact
  WHERE exact OR all(word IN words WHERE name CONTAINS word OR code CONTAINS word)
  RETURN concept, CASE WHEN exact THEN 2.0 ELSE 1.0 END AS closeness
  UNION ALL
  // Only letters and digits reach the search, whose other characters are operators.
  WITH reduce(kept = "", letter IN split(text, "") | kept + CASE WHEN letter =~ "[\\p{L}\\p{N}]" THEN letter ELSE " " END) AS plain
  CALL db.index.fulltext.queryNodes("heteromed_names", reduce(search = "no_field:none", word IN [it IN split(plain, " ") WHERE size(it) > 1][..12] |
    search + " " + word + " " + word + "*" + CASE WHEN size(word) > 3 THEN " " + word + "~" ELSE "" END
  ), {limit: 200}) YIELD node, score
  RETURN node AS concept, score / (1 + score) AS closeness
}
WITH concept, max(closeness) AS closeness
WITH concept, closeness, CASE WHEN concept:Concept THEN COUNT {
  (concept)<-[:HAS_LAB|HAS_SYMPTOM|HAS_MICROBIOLOGY|HAS_AGE|HAS_GENDER|HAS_ETHNICITY|HAS_VITAL|HAS_HISTORY
    |HAS_PRESCRIPTION|HAS_PROCEDURE|HAS_DIAGNOSIS]-()
} END AS stays
RETURN concept.id AS id, concept.kind AS kind, concept.code AS code, concept.name AS name, closeness = 2 AS exact, stays
ORDER BY closeness DESC, coalesce(stays, 0) DESC, id LIMIT toInteger($top)

// Likeliest diagnoses for typed findings
// The same ranking for a patient who is not in the graph. Give names, codes or ids in any case, the main complaint first.
// A finding that the model does not know gets a row of its own, with suggestions.
// :param {findings: ["chest pain", "Troponin T: abnormal"], top: 10}
MATCH (meta:Meta)
MATCH (model:Model {name: meta.diagnosis_model})
CALL (model) {
  WITH [text IN $findings | toLower(trim(text))] AS wanted
  MATCH (concept:Concept)
  WHERE concept.id IN $findings OR toLower(concept.code) IN wanted OR toLower(concept.name) IN wanted
  WITH concept, concept[model.stays_property] AS stays
  WHERE stays IS NOT NULL AND model["weight_" + concept.kind] IS NOT NULL
  WITH concept ORDER BY stays DESC, concept.id
  RETURN collect(concept) AS known
}
WITH model, [text IN $findings | {text: text, finding: coalesce(
  [it IN known WHERE it.id = text][0], [it IN known WHERE toLower(trim(text)) IN [toLower(it.code), toLower(it.name)]][0]
)}] AS typed
CALL (model, typed) {
  UNWIND [it IN typed WHERE it.finding IS NULL | it.text] AS text
  // Only letters and digits reach the search, whose other characters are operators.
  WITH text, reduce(kept = "", letter IN split(toLower(text), "") | kept + CASE WHEN letter =~ "[\\p{L}\\p{N}]" THEN letter ELSE " " END) AS plain
  WITH text, reduce(search = "no_field:none", word IN [it IN split(plain, " ") WHERE size(it) > 1][..12] |
    search + " " + word + " " + word + "*" + CASE WHEN size(word) > 3 THEN " " + word + "~" ELSE "" END
  ) AS search
  RETURN null AS rank, null AS code, "Not recognised: " + text + reduce(hint = "", name IN COLLECT {
    CALL db.index.fulltext.queryNodes("heteromed_names", search) YIELD node
    WITH node WHERE node[model.stays_property] IS NOT NULL AND model["weight_" + node.kind] IS NOT NULL
    RETURN node.name LIMIT 5
  } | hint + CASE hint WHEN "" THEN ". Did you mean: " ELSE "; " END + name) AS name, null AS probability, null AS score
  UNION ALL
  UNWIND typed AS one
  WITH DISTINCT one.finding AS finding, one.finding = [it IN typed WHERE it.finding.kind = "symp"][0].finding AS leads
  WITH model, finding, leads, model["weight_" + finding.kind] AS weight
  WHERE weight IS NOT NULL AND finding[model.property] IS NOT NULL
  WITH model, weight, finding.kind AS kind, collect({
    vector: coalesce(CASE WHEN leads THEN finding[model.lead_property] END, finding[model.property])
  }) AS ofKind
  UNWIND ofKind AS term
  WITH model, collect(term {.*, weight: weight / CASE model.pooling WHEN "mean" THEN size(ofKind) ELSE 1 END}) AS terms
  WITH model, terms, model.offset AS offset
  WITH model, terms, offset, [i IN range(0, size(offset) - 1) |
    reduce(sum = offset[i], term IN terms | sum + term.weight * term.vector[i])
  ] AS sums
  WITH model, CASE WHEN model.relu THEN [x IN sums | CASE WHEN x > 0 THEN x ELSE 0.0 END] ELSE sums END + [1.0, 0.0] AS stay
  // Diagnosis vectors end in their bias and a filler that evens their lengths, so cosines are scaled scores.
  // Asked for more entries than it has, the index reads them all, and the answer is exact.
  CALL (model, stay) {
    CALL db.index.vector.queryNodes(model.diagnosis_index, 20 * model.diagnoses + 1000, stay) YIELD node, score
    RETURN collect(node) AS diagnoses, collect(score) AS similarities
  }
  WITH model, stay, diagnoses, similarities, similarities[0] AS best,
    2 * model.padded_length * sqrt(reduce(sum = 0.0, x IN stay | sum + x * x)) AS scale
  WITH model, stay, diagnoses[..toInteger($top) + 3] AS leaders,
    scale * (best - 0.5) + log(reduce(sum = 0.0, x IN similarities | sum + exp(scale * (x - best)))) AS logSumExp
  // The index rounds to 32 bits, so the leaders are scored again.
  UNWIND leaders AS diagnosis
  WITH model, stay, logSumExp, diagnosis, diagnosis[model.padded_property] AS vector
  WITH model, logSumExp, diagnosis, reduce(sum = 0.0, i IN range(0, size(stay) - 1) | sum + stay[i] * vector[i]) AS score
  ORDER BY score DESC, diagnosis.id LIMIT toInteger($top)
  WITH collect({
    diagnosis: diagnosis, score: score,
    logit: model.slope * (score - logSumExp) + model.bend * exp(score - logSumExp) + model.intercept
  }) AS rows
  UNWIND range(1, size(rows)) AS rank
  WITH rank, rows[rank - 1] AS row
  RETURN rank, row.diagnosis.code AS code, row.diagnosis.name AS name,
    1 / (1 + exp(-row.logit)) AS probability, row.score AS score
}
RETURN rank, code, name, probability, score

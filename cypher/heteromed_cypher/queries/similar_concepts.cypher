// Concepts near a concept
// The concepts of one kind whose vectors point most nearly the same way, by cosine.
// :param {concept: "diag:icd9cm:428.0", kind: "lab", top: 10}
MATCH (meta:Meta)
MATCH (model:Model {name: meta.diagnosis_model})
MATCH (concept:Concept {id: $concept})
WITH concept, model.property AS property, concept[model.property] AS vector
MATCH (other:Concept) WHERE other.id STARTS WITH $kind + ":" AND other <> concept
WITH other, 2 * vector.similarity.cosine(vector, other[property]) - 1 AS similarity
WHERE similarity IS NOT NULL
ORDER BY similarity DESC, other.id LIMIT toInteger($top)
WITH collect({other: other, similarity: similarity}) AS rows
UNWIND range(1, size(rows)) AS rank
WITH rank, rows[rank - 1] AS row
RETURN rank, row.other.kind AS kind, row.other.code AS code, row.other.name AS name, row.similarity AS similarity

// The expected mix of a cohort's next visits
// The stored chances, summed over patients whose last visit meets `where`, such as [{property: "age", operator: ">=", values: [65]}].
// It tells the mix if each of them came once more, and not how many will.
// :param {where: []}
MATCH (meta:Meta)
MATCH (model:Model {name: meta.next_visit_model})
MATCH (patient:Patient)
WITH model, patient WHERE patient[model.next_property] IS NOT NULL
MATCH (patient)-[:HAS_STAY]->(stay) WHERE stay.id = patient[model.after_property] AND all(test IN $where WHERE any(value IN [CASE test.property
  WHEN "gender" THEN [(stay)-[:HAS_GENDER]->(it) | it.code][0]
  WHEN "eth" THEN [(stay)-[:HAS_ETHNICITY]->(it) | it.code][0]
  ELSE stay[test.property]
END] WHERE value IS NOT NULL AND CASE test.operator
  WHEN "<" THEN value < test.values[0]
  WHEN "<=" THEN value <= test.values[0]
  WHEN ">" THEN value > test.values[0]
  WHEN ">=" THEN value >= test.values[0]
  ELSE any(it IN test.values WHERE it = value OR toLower(toString(it)) = toLower(toString(value))) = (test.operator = "=")
END))
WITH model, patient[model.next_property] AS chances, patient[model.current_property] IS NULL AS old
UNWIND range(0, size(chances) - 1) AS i
RETURN model.class_codes[i] AS code, model.class_names[i] AS name, sum(chances[i]) AS expected_visits,
  avg(chances[i]) AS share, count(*) AS patients, count(CASE WHEN old THEN 1 END) AS out_of_date
ORDER BY share DESC

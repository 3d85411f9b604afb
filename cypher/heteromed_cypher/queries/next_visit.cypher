// The category of a patient's next visit
// The stored chances, and the stay that they follow. They are out of date once the patient's stays have changed;
// `heteromed predict --task next-visit` refreshes them.
// :param {patient: "10006", top: 10}
MATCH (meta:Meta)
MATCH (model:Model {name: meta.next_visit_model})
MATCH (patient:Patient {id: $patient})
WITH model, patient, patient[model.next_property] AS chances
UNWIND range(0, size(chances) - 1) AS i
WITH model, patient, chances, i ORDER BY chances[i] DESC, i LIMIT toInteger($top)
WITH model, patient, chances, collect(i) AS order
UNWIND range(1, size(order)) AS rank
WITH model, patient, chances, rank, order[rank - 1] AS i
RETURN rank, model.class_codes[i] AS code, model.class_names[i] AS name, chances[i] AS probability,
  patient[model.after_property] AS after_stay, patient[model.current_property] IS NULL AS out_of_date

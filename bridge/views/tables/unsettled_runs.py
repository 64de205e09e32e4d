from bridge.views.tables.question_tables import next_questions, unsettled_among, unsettled_table  # noqa: F401

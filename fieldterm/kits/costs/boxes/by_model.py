chart(dollars_by(lambda row: row.model or "(not named)"), title="Dollars by model")

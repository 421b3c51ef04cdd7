from optuna_llm.cli import main

main()

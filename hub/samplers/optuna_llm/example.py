import optuna
import optunahub


def objective(trial: optuna.Trial) -> float:
    dropout = trial.suggest_float("dropout", 0, 0.9)
    n_layers = trial.suggest_int("n_layers", 1, 8)
    return (dropout - 0.2) ** 2 + abs(n_layers - 3)


module = optunahub.load_module("samplers/optuna_llm")
study = optuna.create_study(sampler=module.LLMGuidedSampler(task="A small image classifier"))
study.optimize(objective, n_trials=10)
print(study.best_params)

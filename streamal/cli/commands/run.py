from streamal.cli import options


def command(
    config: options.Config = None,
    brokers: options.Brokers = None,
    state_dir: options.StateDir = None,
    host: options.Host = None,
    port: options.Port = None,
    budget: options.Budget = None,
    classes: options.Classes = None,
    class_of_interest: options.ClassOfInterest = None,
    max_error: options.MaxError = None,
    min_precision: options.MinPrecision = None,
    task: options.Task = None,
    model: options.Model = None,
    strategy: options.Strategy = None,
    threshold: options.Threshold = None,
    text_encoder: options.TextEncoder = None,
    fine_tune: options.FineTune = None,
    seed: options.Seed = None,
) -> None:
    """Run the service, on Kafka or, with no brokers, on the embedded log."""
    flags = dict(locals())
    from streamal.config.settings import load_settings

    settings = load_settings(**flags)

    from streamal.cli.running import run

    run(settings)

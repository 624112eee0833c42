"""Prints what Storm computes for each property of an exported chain, one on each line."""

import sys

import stormpy


def main(path: str, formulas: list[str]) -> None:
    if path.endswith(".drn"):
        model = stormpy.build_model_from_drn(path)
        properties = stormpy.parse_properties(";".join(formulas))
    else:
        program = stormpy.parse_prism_program(path)
        properties = stormpy.parse_properties(";".join(formulas), program)
        model = stormpy.build_model(program)
    # The iterative solvers stop at a precision of 1e-6, which is what the test has to show.
    environment = stormpy.Environment()
    environment.solver().set_linear_equation_solver_type(
        stormpy.developer.EquationSolverType.ELIMINATION
    )
    for checked in properties:
        result = stormpy.model_checking(
            model, checked, only_initial_states=True, environment=environment
        )
        print(float(result[model.initial_states[0]]))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])

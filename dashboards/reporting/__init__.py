"""The report of `upstander scan`: one page, made with the console's templates."""

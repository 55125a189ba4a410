frame_name <- "FRAME_NAME"

script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
folder <- if (length(script)) dirname(gsub("~+~", " ", script[1], fixed = TRUE)) else "."
path <- file.path(folder, frame_name)

read_frame <- function(path) {
  if (!grepl("[.]parquet$", path, ignore.case = TRUE)) {
    return(read.csv(path, colClasses = "character", na.strings = "", encoding = "UTF-8"))
  }
  for (package in c("nanoparquet", "arrow")) {
    if (requireNamespace(package, quietly = TRUE)) {
      return(as.data.frame(getExportedValue(package, "read_parquet")(path)))
    }
  }
  stop("reading Parquet needs the package nanoparquet or arrow; or export the frame as CSV")
}

frame <- read_frame(path)

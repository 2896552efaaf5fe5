"""ortmem's loggers. Whatever handles their records gets them without secrets."""

import logging

from ortmem.util.secrets.masking import mask


def get_logger(name: str) -> logging.Logger:
    logger = logging.getLogger(name)
    logger.addFilter(_mask_record)
    return logger


def _mask_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = mask(record.getMessage()), None
    return True

import numpy as np

from fvpipe.report.gallery import clear_attributes


def test_sharp_attributes_come_before_faint_or_common_ones_and_twins_are_left_out():
    faint, common = [12, 11, 9, 8, 9, 9], [100, 100, 100, 100, 0, 100]
    sharp, twin, constant = [0, 0, 0, 90, 80, 0], [0, 0, 0, 70, 70, 0], [50] * 6
    values = np.array([faint, common, twin, sharp, constant], float).T
    assert clear_attributes(values, values > 10, np.arange(5)) == [3, 0, 1]

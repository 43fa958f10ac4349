import numpy as np
import pytest
from recordings import path_of, write_rows, write_sequence

from rgbt_tracker_ros.data.labels.label_files import read_labels
from rgbt_tracker_ros.data.sources import open_source

BOXES = [[10.5, 20, 30, 40], [11, 21, 30, 41]]


def read(tmp_path, text):
    path = tmp_path / "labels.txt"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_labels(path)


@pytest.mark.parametrize(
    "text",
    [
        "10.5,20,30,40\n11,21,30,41",
        "10.5\t20\t30\t40\n11\t21\t30\t41\n",
        "  10.5  20 30 40 \n11 21\t30 41\n",
        "10.5, 20, 30, 40,\n11,\t21,\t30,\t41,\n",
        "\ufeff10.5,20,30,40\r\n\r\n,,,\r\n11,21,30,41\r\n\r\n",
        "[10.5, 20, 30, 40],\n(11, 21, 30, 41)\n",
        "10.5,20,30,40\r11,21,30,41\r",
        "10,5;20;30;40\n11;21;30;41\n",
        "10,5\t20\t30\t40\n11\t21\t30\t41\n",
        '"X","Y","Width","Height"\n"10.5","20","30","40"\n"11","21","30","41"\n',
        "Labels for run 3\n\n# x y w h\n10.5 20 30 40\n# checked\n11 21 30 41\n",
        "h,w,y,x,note\n40,30,20,10.5,\n41,30,21,11,behind a tree\n",
        "xmin,ymin,xmax,ymax\n10.5,20,40.5,60\n11,21,41,62\n",
        "cx,cy,w,h\n25.5,40,30,40\n26,41.5,30,41\n",
        "10.5,60,10.5,20,40.5,20,40.5,60\n11,21,30,41\n",
        "x,y,w,h,_remarque écrite\n10.5,20,30,40,é\n11,21,30,41\n".encode("cp1252"),
        "min_x,min_y,max_x,max_y\n10.5,20,40.5,60\n11,21,41,62\n",
        "tl_x,tl_y,br_x,br_y\n10.5,20,40.5,60\n11,21,41,62\n",
        "x0,y0,x1,y1\n10.5,20,40.5,60\n11,21,41,62\n",
        "x1,y1,x2,y2\n10.5,20,40.5,60\n11,21,41,62\n",
        ",x,y,w,h\n0,10.5,20,30,40\n1,11,21,30,41\n",
        "Labels for run 3\n10.5,20,30,40\n11,21,30,41\n",
        "# x y w h\n10.5,20,30,40\n11,21,30,41\n",
    ],
)
def test_every_way_of_saving_gives_the_same_boxes(tmp_path, text):
    assert read(tmp_path, text).boxes.tolist() == BOXES


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no boxes"),
        ("1,2,3,4\n1,2,3\n", "line 2: 3 values"),
        ("1,2,3,4\n1,2,3,4O\n", "line 2: '4O' is not a number"),
        ("1,2,3,4O\n1,2,3,4\n", "line 1: '4O' is not a number"),
        ("x,y,w,h\n1,2,3,4O\n1,2,3,4\n", "line 2: '4O' is not a number"),
        ("frame,x,y,w\n0,1,2,3\n", "a box needs"),
        ("#DIV/0!,2,3,4\n1,2,3,4\n", "line 1: '#DIV/0!' is not a number"),
        ("(1),2,3,4\n", "not a number"),
        ('"1,210.5",2,3,4\n', "not a number"),
        ("x,y,w,h\n1,210,2,3,4\n", "5 values under 4 names"),
        ("1,2,3,inf\n", "infinite"),
        ("1,5 2,5 3,5 4,5\n", "not a number"),
        ("9,2,3,4,0.9\n8,2,3,4,0.8\n", "name the columns"),
        ("frame,x,y,w,h\n0,1,2,3,4\n0,1,2,3,4\n", "line 3: a second box for frame 0"),
        ("a,b,c,d\n1,2,3,4\n", "column 'a'"),
        ("# p q r s\n1 2 3 4\n", "column 'p'"),
        ("filename,x,y,w,h\n7.png,1,2,3,4\n", "column 'filename'"),
        ("x,y,w,h,angle\n1,2,3,4,30\n", "column 'angle'"),
        (",x,y,w,h\n3,1,2,3,4\n9,1,2,3,4\n", "column ''"),
        ("x,left,y,w,h\n1,1,2,3,4\n", "both 'x' and 'left'"),
        ("frame,id,x,y,w,h\n0,1,1,2,3,4\n1,2,1,2,3,4\n", "2 ids"),
        ("1,1,10,20,30,40,1,1,1\n1,2,10,20,30,40,1,1,1\n", "2 ids"),
        ("1,1,110,120,30,40,1,1\n2,1,111,120,30,40,1,1\n", "name the columns"),
        ("8,2,3,4,0.9\n9,2,3,4,0.8\n", "name the columns"),
        ("8,2,3,4,0\n9,2,3,4,1\n10,2,3,4,2\n", "name the columns"),
        ("cx,cy,w,h\n0.5,0.5,0.1,0.2\n", "in pixels"),
        ("1,2,3,4\n".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "stamp,x,y,w,h\n1700000000.25,1,2,3,4\n",
        "1700000000250000000,1,2,3,4\n",
        "time_ms,x,y,w,h\n1700000000250,1,2,3,4\n",
        "sec,nanosec,x,y,w,h\n1700000000,250000000,1,2,3,4\n",
    ],
)
def test_stamps_in_any_unit(tmp_path, text):
    assert abs(read(tmp_path, text).stamps[0] - 1_700_000_000_250_000_000) < 1000


@pytest.mark.parametrize(
    "text",
    [
        *(f"{name},x,y,w,h\n4,11,21,30,41\n3,10.5,20,30,40\n" for name in ("frame_idx", "frame_num", "Frame No.")),
        "5,7,11,21,30,41,1,1,1.0\n4,7,10.5,20,30,40,1,1,0.5\n",
        "5,7,11,21,30,41,1,-1,-1,-1\n4,7,10.5,20,30,40,1,-1,-1,-1\n",
    ],
)
def test_rows_name_their_frames_as_other_tools_do(tmp_path, text):
    labels = read(tmp_path, text)
    assert (labels.frames.tolist(), labels.boxes.tolist()) == ([4, 3], BOXES[::-1])


def test_a_count_that_does_not_match_gives_both(tmp_path):
    with pytest.raises(ValueError, match="11 boxes, but there are 12"):
        _ = open_source(write_sequence(tmp_path, labels=path_of(11))).truth


@pytest.mark.parametrize(("numbers", "frames"), [((0, 5), [0, 5]), ((1, 12), [0, 11]), ((3, 7), [3, 7])])
def test_sparse_labels_name_their_frames(tmp_path, numbers, frames):
    write_rows(write_sequence(tmp_path) / "groundtruth.txt", [[number, 1, 2, 3, 4] for number in numbers])
    truth = open_source(tmp_path).truth
    assert np.flatnonzero(~np.isnan(truth.of()[:, 0])).tolist() == frames
    assert truth.first_box()[0] == frames[0]


def test_frames_that_may_count_from_either_are_refused(tmp_path):
    write_rows(write_sequence(tmp_path) / "groundtruth.txt", [[1, 1, 2, 3, 4], [5, 1, 2, 3, 4]])
    with pytest.raises(ValueError, match="from 0 or from 1"):
        _ = open_source(tmp_path).truth
